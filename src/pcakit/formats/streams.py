"""The bytes of a file, gzipped or not, and of a pipe."""

import gzip
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, cast


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


@contextmanager
def seekable(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of standard input or a pipe."""
    if str(path) != "-" and (path.is_file() or path.is_dir() or not path.exists()):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="pcakit-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as target, nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as pipe:
            shutil.copyfileobj(pipe, target)
        yield copy
