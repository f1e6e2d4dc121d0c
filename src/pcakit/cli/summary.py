"""How the files were read, which every command tells first."""

from pcakit.outputs.json import read_json
from pcakit.outputs.text import read_lines

__all__ = ["read_json", "read_lines"]
