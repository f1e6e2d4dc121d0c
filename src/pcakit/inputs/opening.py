"""From whatever the user passed to an `Input`. No library is imported to find out what it is."""

import inspect
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from pcakit.errors import OptionError
from pcakit.formats.options import ReadOptions
from pcakit.inputs import arrays
from pcakit.inputs.adapter import Adapter, Data, Input
from pcakit.inputs.devices import through
from pcakit.inputs.reading import paths_in, read
from pcakit.messages import listing
from pcakit.passes.source import Job

#: For the package that defines an input's class, the module here that holds its `ADAPTER`.
ADAPTERS = {
    "numpy": "arrays",
    "scipy": "arrays",
    "pandas": "frames",
    "polars": "frames",
    "pyarrow": "frames",
    "torch": "tensors",
    "cupy": "tensors",
    "dask": "lazy",
    "pcakit": "files",
}
#: The options of `read` that any input takes.
_SELECTIONS = ("columns", "exclude", "labels")
_NO_OPTIONS = ReadOptions()


def adapter_for(data: Data) -> Adapter:
    return _adapter_of(data.__class__) or (_named("files") if paths_in(data) else arrays.ADAPTER)


@cache
def _adapter_of(own: type) -> Adapter | None:
    packages = (kind.__module__.partition(".")[0] for kind in own.__mro__)
    return next((_named(ADAPTERS[package]) for package in packages if package in ADAPTERS), None)


def _named(module: str) -> Adapter:
    return import_module(f"pcakit.inputs.{module}").ADAPTER


def open_input(
    data: Data,
    job: Job,
    *,
    aside: Sequence[str] = (),
    device: Any = None,
    reading: dict[str, Any] | None = None,
    **known: Any,
) -> Input:
    """`aside` names columns to keep as labels. `reading` are the user's `ReadOptions`, and `known` are pcakit's."""
    if isinstance(data, Input):
        return data
    adapter, options = adapter_for(data), _NO_OPTIONS
    if reading or aside or adapter is not arrays.ADAPTER:
        _check_reading(reading or {}, data)
        options = ReadOptions(**known, **(reading or {}), budget=job.budget, progress=job.progress).also_labelled(aside)
    opened = adapter.open(data, options, job)
    if device not in (None, "cpu"):
        opened = through(device, opened)
    job.budget.confine(opened.source.backend.free_memory())
    return opened


def _check_reading(reading: dict[str, Any], data: Data) -> None:
    if unknown := [name for name in reading if name not in inspect.signature(read).parameters]:
        raise OptionError(f"There is no option {listing(unknown)}. See help(pcakit.fit) and help(pcakit.read).")
    if (for_files := [name for name in reading if name not in _SELECTIONS]) and not paths_in(data):
        raise OptionError(f"{listing(for_files)} can be given only with a file's path.")
