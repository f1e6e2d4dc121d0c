"""Makes a source of whatever the user passed, and keeps its names and labels beside it."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pcakit.api.kinds import as_array, device_matrix, is_frame, library_of
from pcakit.api.reading import paths_in, read
from pcakit.errors import DataError, OptionError
from pcakit.formats.dataset import VARIETY_ROWS, Dataset, Labels
from pcakit.formats.options import ReadOptions, positions
from pcakit.formats.raw import resident_bytes
from pcakit.formats.reader import read_files
from pcakit.formats.selection import in_order, spelled_as, with_columns
from pcakit.kernels.host import HOST, Array, Backend
from pcakit.messages import counted, listing
from pcakit.passes.local import LocalSource
from pcakit.passes.matrix import ArrayMatrix, Matrix
from pcakit.passes.source import Block, Job, Source

#: A frame up to this size is copied into one array, which makes each pass cheaper.
_COPIED_BYTES = 2**25


@dataclass(frozen=True)
class Input:
    source: Source
    #: The names, labels and notes.
    dataset: Dataset
    #: The dataframe that results should resemble, if it was one.
    frame: Any = None
    #: Numeric columns that were set aside for a purpose, such as weights, and do not label the results.
    unlisted: tuple[str, ...] = ()

    @property
    def row_labels(self) -> Labels:
        """A dataframe's index, and the label columns."""
        labels = self.dataset.labels
        if self.unlisted:
            labels = labels.only([name for name in labels.names if name not in self.unlisted])
        if self.frame is None:
            return labels
        from pcakit.api.frames import index_labels

        return index_labels(self.frame).beside(labels)

    @property
    def frame_notes(self) -> tuple[str, ...]:
        """What was set aside of a dataframe, which has no other place to be said."""
        return () if self.dataset.paths else self.dataset.notes

    def column_name(self, column: int | np.integer) -> str:
        names = self.dataset.feature_names
        return names[column] if names else f"column {column + 1}"

    @cached_property
    def naming_label(self) -> str | None:
        """The first label of text that tells nearly all rows apart."""
        labels, enough = self.row_labels, 0.9 * min(self.source.shape[0], VARIETY_ROWS)
        first = dict(zip(labels.names, next(labels.rows(), ()), strict=False))
        return next(
            (name for name, count in labels.variety().items() if count >= enough and isinstance(first[name], str)), None
        )

    def row_number(self, row: int) -> int:
        """From 1, as in the file."""
        numbers = self.dataset.row_numbers
        return int(row + 1 if numbers is None else numbers[row])

    def row_names(self, rows: np.ndarray) -> list[str]:
        """What to call the rows at these positions: their label, or "row 57"."""
        if self.naming_label is None:
            return [f"row {self.row_number(row)}" for row in rows]
        rising = np.unique(rows)
        cells = self.row_labels.only([self.naming_label]).taken(rising).rows()
        names = dict(zip(rising.tolist(), (str(cell) for (cell,) in cells), strict=True))
        return [names[row] for row in rows]

    def cell_name(self, row: int, column: int) -> str:
        names = self.dataset.feature_names
        place = f"row {self.row_number(row)}, column {repr(names[column]) if names else column + 1}"
        return place if self.dataset.paths else f"{place} (index [{row}, {column}])"

    def error(self, message: str) -> DataError:
        paths = self.dataset.paths
        return DataError(f"{listing(paths, 3)}: {message}" if paths else message)


def open_input(
    data: Any,
    job: Job,
    *,
    aside: Sequence[str] = (),
    expected: Sequence[str] | None = None,
    carried: Sequence[str] = (),
    shown: str | None = None,
    device: Any = None,
    reading: dict[str, Any] | None = None,
) -> Input:
    """`aside` names columns to keep as labels; `expected` names a model's columns, which are put in that order."""
    if isinstance(data, Input):
        return data
    if type(data) is np.ndarray and not (aside or reading or device):
        matrix = ArrayMatrix(as_array(data))
        return Input(LocalSource(matrix, job), Dataset(matrix))
    if unknown := [name for name in reading or () if name not in inspect.signature(read).parameters]:
        raise OptionError(f"There is no option {listing(unknown)}. See help(pcakit.fit) and help(pcakit.read).")
    options = ReadOptions(**(reading or {}), expected=expected, shown=shown, budget=job.budget, progress=job.progress)
    options = options.also_labelled(aside)
    if library_of(data) == "torch" and data.is_cpu and str(device).startswith("cuda"):
        backend, matrix = device_matrix(data, "torch")
        data = backend.get(matrix.whole())
    paths, library = paths_in(data), library_of(data)
    if reading and paths is None:
        raise OptionError(f"{listing(list(reading))} can be given only with a file's path.")
    if library == "dask":
        from pcakit.api.lazy import dask_input

        return _on_device(Input(*dask_input(data, options, job)), device)

    backend, frame = HOST, None
    if paths is not None:
        dataset = read_files(paths, replace(options, carried=carried))
    elif is_frame(data):
        from pcakit.api.frames import as_eager_table, frame_dataset

        frame = as_eager_table(data)
        dataset = frame_dataset(frame, options)
    elif library in ("torch", "cupy"):
        backend, matrix = device_matrix(data, library)
        dataset = Dataset(matrix)
    else:
        dataset = with_columns(data if isinstance(data, Dataset) else Dataset(ArrayMatrix(as_array(data))), options)
    dataset = in_model_order(dataset, expected)
    return _on_device(Input(LocalSource(_resident(dataset.matrix, job), job, backend), dataset, frame), device)


def in_model_order(dataset: Dataset, expected: Sequence[str] | None) -> Dataset:
    names = dataset.feature_names
    if not expected or not names or names == tuple(expected):
        return dataset
    dataset = spelled_as(dataset, expected)
    names = dataset.feature_names or ()
    present = set(names)
    if absent := [name for name in expected if name not in present]:
        where = f"{listing(dataset.paths, 3)}: " if dataset.paths else ""
        raise DataError(
            f"{where}The model needs {counted(len(absent), 'column')} that the data lack: {listing(absent)}. "
            f"The data have {listing(names)}. Rename them, or pass an array with the columns in the model's order."
        )
    return in_order(dataset, positions(expected, len(names), names, "column"))


def _resident(matrix: Matrix, job: Job) -> Matrix:
    """The matrix as one array, where it is small enough to be read just once."""
    if isinstance(matrix, ArrayMatrix):
        return matrix
    if matrix.nonzeros is not None:  # the Krylov solver will pass over it many times
        fits = job.budget.allows(5 * matrix.nonzeros * (matrix.dtype.itemsize + 4))
    else:
        most = job.budget.cap(_COPIED_BYTES, 0.15) if matrix.in_memory else resident_bytes(job.budget)
        fits = matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize <= most
    return ArrayMatrix(matrix.whole()) if fits and 0 not in matrix.shape else matrix


def _on_device(opened: Input, device: Any) -> Input:
    """The input with its blocks sent through a GPU, unless it lies on one already."""
    source = opened.source
    if device not in (None, "cpu") and source.backend.on_host:
        from pcakit.kernels.device import backend_for

        if not isinstance(source, LocalSource):
            raise OptionError("A Dask collection is fitted on its workers' CPUs. Leave out device=.")
        backend = backend_for(device)
        source = source.mapped(partial(_upload, source.backend, backend), backend)
        source.fetch_time += source.dtype.itemsize / backend.upload_rate
    source.job.budget.confine(source.backend.free_memory())
    return replace(opened, source=source)


def _upload(host: Backend, device: Any, block: Block) -> Array:
    values = host.dense(block.values)
    # Unsigned types wider than a byte have little arithmetic on devices.
    widened = values.dtype.kind == "u" and values.itemsize > 1
    return device.upload(values.astype(float if widened else values.dtype.newbyteorder("="), copy=False))
