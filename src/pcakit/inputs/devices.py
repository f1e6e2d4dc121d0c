"""Sending an input's blocks through a GPU."""

from dataclasses import replace
from functools import partial
from typing import Any

from pcakit.errors import OptionError
from pcakit.inputs.adapter import Input
from pcakit.kernels.host import Array, Backend
from pcakit.messages import option
from pcakit.passes.local import LocalSource
from pcakit.passes.source import Block, BlockMap


def through(device: Any, opened: Input) -> Input:
    """The input with its blocks sent through a GPU, unless it lies on one already."""
    from pcakit.kernels.device import backend_for

    source = opened.source
    if not isinstance(source, LocalSource):
        raise OptionError(f"A Dask collection is fitted on its workers' CPUs. Leave out {option('device')}.")
    if source.backend.free_memory() is not None:
        return opened
    backend = backend_for(device)
    source = source.mapped(BlockMap(partial(_upload, source.backend, backend)), backend=backend)
    source.fetch_time += source.dtype.itemsize / backend.upload_rate
    return replace(opened, source=source)


def _upload(host: Backend, device: Any, block: Block) -> Array:
    values = host.get(host.dense(block.values))
    # Unsigned types wider than a byte have little arithmetic on devices.
    widened = values.dtype.kind == "u" and values.itemsize > 1
    return device.upload(values.astype(float if widened else values.dtype.newbyteorder("="), copy=False))
