"""`--json`."""

import sys
from typing import Any

from pcakit.outputs.json import write_json


def show_json(values: dict[str, Any]) -> None:
    write_json(sys.stdout.write, values)
    sys.stdout.write("\n")
