"""`pcakit.impute`."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.api.arguments import named_columns
from pcakit.api.fitting import fit_input
from pcakit.api.inputs import Input, open_input
from pcakit.api.kinds import column_names, is_sparse, library_of
from pcakit.api.model import Model
from pcakit.api.results import collect, write_rows
from pcakit.api.settings import Settings
from pcakit.formats.reader import PathLike
from pcakit.formats.views import joined
from pcakit.formats.writers.result import Result
from pcakit.kernels.host import Array, Backend
from pcakit.kernels.memory import Budget
from pcakit.passes.source import ROWS, Block, Job, Sweep
from pcakit.stats.gaps import Filler


def impute(
    data: Any,
    n_components: int | float | str | None = None,
    *,
    scale: bool = False,
    weights: Any = None,
    to: PathLike | None = None,
    memory: str | int | None = None,
) -> Any:
    """The data with their gaps filled by regularised iterative PCA, as the input's kind. Other cells are unchanged.

    With `to`, they are written to that file a block at a time, and None is returned. The other arguments are
    those of `fit`. Without `n_components`, Kaiser's rule chooses.
    """
    opened = open_input(data, Job(Budget(memory)), aside=named_columns(weights, None))
    model = filling_model(opened, n_components, scale, weights)
    if to is not None:
        return write_filled(model, opened, Path(to))
    source, backend, dtype = model.mapping.treated(opened), opened.source.backend, model.components.dtype
    sweep = Sweep(ROWS, max(16, 2**18 // source.shape[1]))
    if library_of(data) == "dask":
        assert model.filler is not None
        fill = partial(_fill_chunk, model.filler, backend, model.feature_names)
        if hasattr(data, "columns"):
            return data.map_partitions(fill, meta=fill(data._meta))
        return source.array.rechunk({1: -1}).map_blocks(fill, meta=data._meta)  # type: ignore[attr-defined]
    if not backend.shifts_freely:
        parts: list[Array] = []
        source.scan(sweep, lambda block: block.values.astype(dtype), parts.append)
        return type(data)(joined(parts, 0)) if is_sparse(data) else joined(parts, 0)
    values = collect(
        source, partial(source.scan, sweep, lambda block: block.values), source.shape[1], dtype, fresh=False
    )
    return values if opened.frame is None else _in_frame(opened.frame, model.feature_names, values)


def filling_model(opened: Input, n_components: int | float | str | None, scale: bool, weights: Any = None) -> Model:
    settings = Settings("kaiser" if n_components is None else n_components, scale=scale, missing="impute")
    return fit_input(opened, settings, weights).model


def write_filled(model: Model, opened: Input, path: Path) -> None:
    source, backend, dtype = model.mapping.treated(opened), opened.source.backend, model.components.dtype
    sweep = Sweep(ROWS, max(16, 2**18 // source.shape[1]), densifies=True)
    rows = partial(source.scan, sweep, lambda block: backend.get(backend.dense(block.values)).astype(dtype))
    result = Result("imputed", model.mapping.column_names, source.shape[0], dtype, rows, opened.row_labels)
    write_rows(path, result, opened)


def _in_frame(frame: Any, names: tuple[str, ...] | None, values: np.ndarray) -> Any:
    from pcakit.api import frames

    own = {str(name): name for name in column_names(frame)}
    return frames.with_columns_replaced(frame, dict(zip((own[name] for name in names or own), values.T, strict=True)))


def _fill_chunk(filler: Filler, backend: Backend, names: tuple[str, ...] | None, chunk: Any) -> Any:
    values = chunk
    if hasattr(chunk, "columns"):
        values = chunk.rename(columns=str)[list(names or map(str, chunk.columns))].to_numpy(float, na_value=np.nan)
    filled = filler.fill(backend, Block(values, slice(0, values.shape[0]), slice(0, values.shape[1]))).astype(
        values.dtype
    )
    return _in_frame(chunk, names, filled) if hasattr(chunk, "columns") else filled
