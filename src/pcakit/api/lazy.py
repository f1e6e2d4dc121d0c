"""Dask arrays and dataframes, in and out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import dask
import numpy as np

from pcakit.api.inputs import Input, in_model_order
from pcakit.api.kinds import as_array, check_layout, is_sparse
from pcakit.errors import DataError, OptionError
from pcakit.formats.dataset import Dataset, Labels
from pcakit.formats.options import ReadOptions
from pcakit.formats.reader import read_files
from pcakit.formats.tables.typed import SAMPLE_ROWS
from pcakit.kernels.memory import Budget
from pcakit.passes.cluster import DaskSource, read_by_workers
from pcakit.passes.matrix import Matrix
from pcakit.passes.source import Job, Source


class _Remote(Matrix):
    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, array.shape, array.dtype

    def read(self, rows: slice, columns: slice) -> Any:
        return self._array[rows, columns].compute()


def dask_input(data: Any, options: ReadOptions, job: Job) -> tuple[Source, Dataset]:
    if hasattr(data, "columns"):
        return _frame_input(data, options, job)
    check_layout(data.shape, data.dtype)
    density = None
    if isinstance(data._meta, np.ma.MaskedArray):
        data = data.map_blocks(as_array, meta=as_array(data._meta))
    if is_sparse(data._meta):
        from pcakit.kernels.sparse import canonical

        first = data.blocks[0, 0].compute()
        density = first.nnz / max(first.shape[0] * first.shape[1], 1)
        data = data.rechunk({1: -1}).map_blocks(canonical, meta=data._meta)
    source = DaskSource(data, job, density)
    return source, Dataset(_Remote(source.array))


def _frame_input(frame: Any, options: ReadOptions, job: Job) -> tuple[Source, Dataset]:
    """The first rows decide the columns' roles, by the rules for any dataframe."""
    from pcakit.api.frames import frame_dataset

    head = frame.partitions[0].map_partitions(methodcaller("head", SAMPLE_ROWS)).compute()
    head = in_model_order(frame_dataset(head if len(head) else frame._meta_nonempty, options), options.expected)
    own_names = {str(name): name for name in frame.columns}
    if 0 in head.shape:
        raise DataError("The dataframe has no columns.")
    columns = [own_names[name] for name in head.feature_names] if head.feature_names else list(frame.columns)
    numbers = frame[columns]
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in numbers.dtypes)
    source = DaskSource(numbers.astype(head.dtype if plain else float).to_dask_array(lengths=True), job)
    label_columns = [own_names[name] for name in head.labels.names]
    labels = Labels(head.labels.names, lambda: frame[label_columns].itertuples(index=False, name=None))
    return source, Dataset(_Remote(source.array), head.feature_names, labels, head.notes)


def worker_input(paths: Sequence[Path], options: ReadOptions, job: Job) -> Input:
    """Files that are opened here for their shape and labels, and whose numbers the workers read."""
    if any(str(path) == "-" or path.is_fifo() for path in paths):
        raise OptionError(
            "The workers cannot read standard input or a pipe. Give the path of a file that they all see."
        )
    dataset = in_model_order(read_files(paths, options), options.expected)
    on_workers = replace(options, progress=None, budget=Budget(options.budget.stated))
    matrix, reopen = dataset.matrix, partial(_matrix_of, [path.resolve() for path in paths], on_workers)
    density = None if matrix.nonzeros is None else matrix.nonzeros / (matrix.shape[0] * matrix.shape[1])
    return Input(DaskSource(read_by_workers(matrix, reopen), job, density), dataset)


def _matrix_of(paths: list[Path], options: ReadOptions) -> Matrix:
    return in_model_order(read_files(paths, options), options.expected).matrix


def lazily(data: Any, apply: Callable[[Any], Any], columns: Sequence[str], dtype: np.dtype) -> Any:
    """`apply` on each block of rows, when it is computed."""
    if hasattr(data, "columns"):
        example = data._meta_nonempty  # Dask puts a gap in each column that can hold one
        example = example.fillna(dict.fromkeys(example.select_dtypes("number"), 0))
        return data.map_partitions(apply, meta=apply(example).iloc[:0])
    data = data.rechunk({1: -1}) if data.numblocks[1] > 1 else data
    shared = dask.delayed([apply], traverse=False)  # sent to each worker once, not with every task
    return data.map_blocks(_call, shared, chunks=(data.chunks[0], (len(columns),)), meta=np.empty((0, 0), dtype))


def _call(block: Any, shared: list[Callable[[Any], Any]]) -> Any:
    return shared[0](block)
