"""Applying a model to data: scores and reconstructions, collected in the input's kind or streamed to a file."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.api.faults import locating_bad_cells
from pcakit.api.inputs import Input, open_input
from pcakit.api.kinds import column_names, is_sparse, library_of
from pcakit.api.results import collect, like_input, write_rows
from pcakit.errors import DataError
from pcakit.formats.reader import PathLike
from pcakit.formats.writers.result import Consume, Result
from pcakit.kernels.host import DOUBLE, HOST, SINGLE, Array, Backend
from pcakit.messages import counted
from pcakit.passes.source import COLUMNS, ROWS, Block, Job, Source, Sweep
from pcakit.passes.view import OutOfRangeError
from pcakit.stats.gaps import Filler, without_infinity
from pcakit.stats.meaning import ratio
from pcakit.stats.projection import Centring, Residuals, Scorer

#: An array of up to this many entries is scored at once, without a pass's machinery.
_FEW_ENTRIES = 2**16
#: float32 scores are accurate enough for components that hold at least this share of the variance.
_SINGLE_SHARE = 1e-5
#: Rows longer than this are scored by blocks of columns, where there are more columns than rows.
_LONG_ROW = 2**14


@dataclass(frozen=True)
class Mapping:
    centring: Centring
    axes: np.ndarray
    variances: np.ndarray
    total_variance: float
    whiten: bool
    feature_names: tuple[str, ...] | None
    label_names: tuple[str, ...]
    missing: str
    filler: Filler | None
    #: What the scores are called.
    prefix: str = "PC"
    _host_scorers: dict[tuple[bool, np.dtype], tuple[Scorer, np.dtype]] = field(default_factory=dict, init=False)

    @property
    def score_names(self) -> list[str]:
        return [f"{self.prefix}{number}" for number in range(1, len(self.axes) + 1)]

    @property
    def column_names(self) -> Sequence[str]:
        return self.feature_names or [f"x{number}" for number in range(1, self.axes.shape[1] + 1)]

    @cached_property
    def unwhitened(self) -> "Mapping":
        return replace(self, whiten=False) if self.whiten else self

    def open(self, data: Any, job: Job, aside: Sequence[str] = (), shown: str | None = None) -> Input:
        """The data with the model's columns, in its order."""
        opened = open_input(data, job, aside=aside, shown=shown, expected=self.feature_names, carried=self.label_names)
        if opened.source.shape[1] != self.axes.shape[1]:
            raise opened.error(
                f"The data have {counted(opened.source.shape[1], 'column')}, but the model was fitted on "
                f"{self.axes.shape[1]:,}. Pass the same columns (--columns), with an observation a row (--transpose)."
            )
        if not opened.source.shape[0]:
            raise opened.error("The data have no rows.")
        return opened

    def treated(self, opened: Input) -> Source:
        """The source with its gaps treated as in the fit. Under "drop" they stay, and make their rows' results NaN."""
        source = opened.source
        if self.missing == "drop":
            return source.mapped(partial(without_infinity, source.backend))
        return source if self.filler is None else self.filler.applied(source)

    def residuals(self, source: Source) -> Residuals:
        return Residuals.of(self.centring, self.axes, source.backend, source.dtype)

    def scores_of_few(self, data: Any) -> np.ndarray | None:
        """The scores of a small, clean array or of a single row; None for anything else."""
        dense, width = type(data) is np.ndarray, self.axes.shape[1]
        if not (dense or (is_sparse(data) and data.format == "csr" and data.has_canonical_format)):
            return None
        values, entries = data if dense else data.data, math.prod(data.shape)
        if (
            data.shape[-1:] != (width,)
            or data.ndim not in (2, 2 - dense)
            or not 0 < entries <= max(_FEW_ENTRIES, width)
        ):
            return None
        if data.dtype.kind not in "biuf" or np.count_nonzero(np.isfinite(values)) < values.size:
            return None
        if (dense, data.dtype) not in self._host_scorers:
            scorer = self._scorer(HOST if dense else open_input(data, Job()).source.backend, data.dtype)
            self._host_scorers[dense, data.dtype] = scorer, self._result_type(data.dtype)
        scorer, dtype = self._host_scorers[dense, data.dtype]
        return scorer.of_rows(data).astype(dtype, copy=False)

    def transform(self, data: Any, job: Job, to: PathLike | None = None) -> Any:
        if to is None and library_of(data) == "dask":
            return self._lazily(data, "transform", self.axes.shape[1], self.score_names)
        opened = self.open(data, job)
        if to is not None:
            return write_rows(Path(to), self.scores(opened), opened)
        return like_input(opened, self.collected_scores(opened), self.score_names)

    def reconstruct(self, data: Any, job: Job, to: PathLike | None = None) -> Any:
        if to is None and library_of(data) == "dask":
            return self._lazily(data, "reconstruct", self.axes.shape[1], self.column_names)
        opened = self.open(data, job)
        if to is not None:
            return write_rows(Path(to), self.reconstruction(opened), opened)
        dtype = self._result_type(opened.source.dtype)
        values = collect(opened.source, partial(self._rebuild_rows, opened), self.axes.shape[1], dtype)
        return like_input(opened, values, self.feature_names)

    def inverse_transform(self, scores: Any, job: Job) -> Any:
        if library_of(scores) == "dask":
            return self._lazily(scores, "inverse_transform", len(self.axes), self.column_names)
        if type(scores) is np.ndarray and scores.ndim == 1:
            return self.inverse_transform(scores[None], job)[0]
        named = set(self.score_names) <= set(map(str, column_names(scores)))
        opened = open_input(scores, job, expected=self.score_names if named else None)
        source, width = opened.source, self.axes.shape[1]
        if source.shape[1] != len(self.axes):
            raise opened.error(
                f"The scores have {counted(source.shape[1], 'column')}, but the model has "
                f"{counted(len(self.axes), 'component')}. Pass what transform returned."
            )
        if not source.shape[0]:
            raise opened.error("The scores have no rows.")
        backend, dtype = source.backend, self._result_type(source.dtype)
        axes = backend.put(self.axes * np.sqrt(self.variances, dtype=float)[:, None] if self.whiten else self.axes)
        step = partial(
            _checked, backend, dtype, self.missing != "drop", partial(_rebuilt, self.centring, backend, axes)
        )
        with locating_bad_cells(opened):
            rows = collect(source, partial(source.scan, Sweep(ROWS, max(16, 2**18 // width)), step), width, dtype)
        return like_input(opened, rows, self.feature_names, names_from_frame=False)

    def collected_scores(self, opened: Input) -> Array:
        dtype = self._result_type(opened.source.dtype)
        return collect(opened.source, partial(self._score_rows, opened), len(self.axes), dtype)

    def scores(self, opened: Input) -> Result:
        return self._result("scores", self.score_names, opened, self._score_rows)

    def reconstruction(self, opened: Input) -> Result:
        return self._result("reconstruction", self.column_names, opened, self._rebuild_rows)

    def _result(
        self, title: str, names: Sequence[str], opened: Input, rows: Callable[[Input, Consume], None]
    ) -> Result:
        source = opened.source

        def produce(consume: Consume) -> None:
            rows(opened, lambda block: consume(source.backend.get(block)))

        return Result(title, names, source.shape[0], self._result_type(source.dtype), produce, opened.row_labels)

    def _score_rows(self, opened: Input, consume: Consume) -> None:
        source, dtype = self.treated(opened), self._result_type(opened.source.dtype)
        backend, (rows, columns) = source.backend, source.shape
        scorer = self._scorer_for(source)
        with locating_bad_cells(opened, self.missing != "error"):
            if columns > max(rows, _LONG_ROW) and self.missing != "impute":
                total = source.fold(scorer.sweep(COLUMNS, source.shape, source.dtype), scorer, backend.add)
                consume(_checked(backend, dtype, self.missing != "drop", lambda scores: scores, total))
            else:
                step = partial(_checked, backend, dtype, self.missing != "drop", scorer)
                source.scan(scorer.sweep(ROWS, source.shape, source.dtype), step, consume)

    def _rebuild_rows(self, opened: Input, consume: Consume) -> None:
        source, dtype = self.treated(opened), self._result_type(opened.source.dtype)
        backend = source.backend
        scorer, axes = self.unwhitened._scorer_for(source), backend.put(self.axes)
        centring = self.centring

        def rebuild(block: Block) -> Array:
            return _rebuilt(centring, backend, axes, block._replace(values=scorer(block)))

        sweep = Sweep(ROWS, max(2**18 // source.shape[1], 4), densifies=True)
        with locating_bad_cells(opened, self.missing != "error"):
            source.scan(sweep, partial(_checked, backend, dtype, self.missing != "drop", rebuild), consume)

    def _scorer_for(self, source: Source) -> Scorer:
        # Outside a turn, its one product would leave BLAS threads spinning on the cores that the pass needs.
        with source.turn():
            return self._scorer(source.backend, source.dtype)

    def _scorer(self, backend: Backend, stored: np.dtype) -> Scorer:
        variances, dtype, gains = self.variances, DOUBLE, None
        if self._result_type(stored) == SINGLE and backend.single_is_faithful and self.filler is None:
            in_range = self.centring.factors is None or (
                (self.centring.factors > 1e-18).all() and (self.centring.factors < 1e18).all()
            )
            least = variances.min(initial=np.inf, where=variances > 0)
            dtype = SINGLE if in_range and least > _SINGLE_SHARE * self.total_variance else DOUBLE
        if self.whiten:
            gains = ratio(np.ones(1), np.sqrt(variances, dtype=float))
        return Scorer.of(self.centring, self.axes, backend, stored, dtype, gains)

    def _result_type(self, stored: np.dtype) -> np.dtype:
        return SINGLE if self.axes.dtype == SINGLE and stored.kind == "f" and stored.itemsize <= 4 else DOUBLE

    def _lazily(self, data: Any, method: str, width: int, columns: Sequence[str]) -> Any:
        from pcakit.api.lazy import lazily

        if not hasattr(data, "columns") and data.shape[1:] != (width,):
            raise DataError(f"The array's shape is {data.shape}, but the model needs {counted(width, 'column')}.")
        dtype = self._result_type(getattr(data, "dtype", DOUBLE))
        return lazily(data, partial(_on_chunk, replace(self), method, len(columns), dtype), columns, dtype)


def _on_chunk(mapping: Mapping, method: str, width: int, dtype: np.dtype, chunk: Any) -> Any:
    if not chunk.shape[0]:
        names = mapping.score_names if method == "transform" else mapping.column_names
        empty = np.empty((0, width), dtype)
        return type(chunk)(empty, index=chunk.index, columns=names) if hasattr(chunk, "index") else empty
    return getattr(mapping, method)(chunk, Job())


def _rebuilt(centring: Centring, backend: Backend, axes: Array, scores: Block) -> Array:
    return centring.restored(backend, backend.shifted(scores.values, None, DOUBLE) @ axes)


def _checked(backend: Backend, dtype: np.dtype, refuse_nan: bool, step: Callable[[Any], Array], block: Any) -> Array:
    """A step's result in its final type. A bad cell spoils its row's results, so only those are looked at."""
    result = backend.put(step(block), dtype)
    if refuse_nan and not backend.xp.all(backend.xp.isfinite(result[:, :1])):
        raise OutOfRangeError("The data hold NaN or infinity.")
    return result
