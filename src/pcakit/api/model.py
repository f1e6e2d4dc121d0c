"""The result of a fit."""

import html
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.api.mapping import Mapping
from pcakit.errors import DataError, OptionError
from pcakit.formats.reader import PathLike
from pcakit.kernels.memory import Budget
from pcakit.messages import counted, printable
from pcakit.passes.moments import HARMLESS_OFFSET
from pcakit.passes.source import Job, Progress
from pcakit.stats.gaps import Filler
from pcakit.stats.outliers import Limits
from pcakit.stats.projection import Centring

_SHOWN = 10
_ARRAYS = (
    "components",
    "explained_variance",
    "mean",
    "scale",
    "mean_remainder",
    "column_variance",
    "spectrum",
    "column_weights",
)


@dataclass(frozen=True)
class Run:
    """How a fit was made."""

    #: The solver that gave the answer, and why it ran.
    solver: str
    reason: str
    #: The times that the data were gone through.
    passes: int
    #: An estimate of the largest ‖Cv − λv‖ / λ among the components.
    residual: float


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Principal components. It is immutable, and does not hold the training data."""

    #: k × p, orthonormal rows.
    components: np.ndarray
    explained_variance: np.ndarray
    #: In float64 whatever the input. Without centring the mean is 0, and without scaling the scale is 1.
    mean: np.ndarray
    scale: np.ndarray
    #: What float64 could not hold of the mean.
    mean_remainder: np.ndarray
    #: Of each column as it was analysed: after scaling and weighting.
    column_variance: np.ndarray
    #: The kept variances, followed by the others where the solver came by them. Only the kept are under the promise.
    spectrum: np.ndarray
    feature_names: tuple[str, ...] | None
    n_samples: int
    #: What sums of squares were divided by: n − 1, unless rows were weighted.
    divisor: float
    centered: bool
    scaled: bool
    whiten: bool
    run: Run
    #: The columns that labelled the rows. They follow new rows into the outputs too.
    label_names: tuple[str, ...] = ()
    weighted: bool = False
    #: Whether the samples were the means of classes, so that the variances are not those of the rows.
    of_class_means: bool = False
    column_weights: np.ndarray | None = None
    missing: str = "error"
    filler: Filler | None = None
    limits: Limits | None = None
    #: What the reader of the results should know.
    notes: tuple[str, ...] = ()
    #: The files that were fitted, so that `save` never writes over one. They are not saved.
    sources: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        attributes = vars(self)
        for name in _ARRAYS:
            if attributes[name] is not None and attributes[name].flags.writeable:
                attributes[name] = attributes[name].view()
                attributes[name].setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n_components(self) -> int:
        return self.components.shape[0]

    @property
    def n_features(self) -> int:
        return self.components.shape[1]

    @cached_property
    def total_variance(self) -> float:
        return float(self.column_variance.sum())

    @property
    def left_variance(self) -> float:
        """What the components leave out."""
        total, count = self.total_variance, self.n_components
        left = total - float(self.spectrum[:count].sum())
        if left < 1e-6 * total and len(self.spectrum) > count:  # where the difference would be mostly rounding
            left = float(self.spectrum[count:].sum())
        return left if left > 0 and self.spectrum[:count].all() and count < self._rank_bound else 0.0

    @property
    def _rank_bound(self) -> int:
        return min(self.n_samples - self.centered, int(np.count_nonzero(self.column_variance)))

    @property
    def explained_variance_ratio(self) -> np.ndarray:
        """Of the total, not of what was kept."""
        return self.explained_variance / (self.total_variance or 1)

    @property
    def singular_values(self) -> np.ndarray:
        return np.sqrt(self.explained_variance) * self.divisor**0.5

    @property
    def loadings(self) -> np.ndarray:
        """p × k: each axis times its standard deviation."""
        return self.components.T * np.sqrt(self.explained_variance)

    @property
    def component_names(self) -> list[str]:
        return [f"PC{number}" for number in range(1, self.n_components + 1)]

    @property
    def variable_names(self) -> tuple[str, ...]:
        """The feature names or, where there are none, "column 1", "column 2"…"""
        return self.feature_names or tuple(f"column {number}" for number in range(1, self.n_features + 1))

    @property
    def effective_samples(self) -> float:
        """The number of equally weighted rows that would be as informative."""
        return self.n_samples / (self.n_samples - self.divisor)

    def components_for(self, share: float) -> int | None:
        """The fewest components that exceed a share of the variance; None if the fit did not go that far."""
        if not (isinstance(share, Real) and 0 <= share <= 1):
            raise OptionError(f"share must be a number from 0 to 1, not {share!r}.")
        reached = np.cumsum(self.spectrum) > share * self.total_variance * (1 + 1e-12)
        return int(np.argmax(reached)) + 1 if reached.any() else None

    def leading(self, count: int) -> "Model":
        """The model of the first `count` components. It has no outlier limits, which depend on the count."""
        if not (isinstance(count, Integral) and count >= 0):
            raise OptionError(f"count must be a whole number that is not negative, not {count!r}.")
        if count >= self.n_components:
            return self
        return replace(
            self, components=self.components[:count], explained_variance=self.explained_variance[:count], limits=None
        )

    def transform(
        self,
        data: Any,
        *,
        to: PathLike | None = None,
        memory: str | int | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """The scores, as the input's kind of array or frame. Named columns are matched by name.

        With `to`, they are written to that file a block at a time, with the rows' labels, and None is returned.
        """
        if to is None and (scores := self.mapping.scores_of_few(data)) is not None:
            return scores
        return self.mapping.transform(data, Job(Budget(memory), progress), to)

    def inverse_transform(self, scores: Any) -> Any:
        """The rows that have these scores, in the data's units."""
        return self.mapping.inverse_transform(scores, Job())

    def reconstruct(
        self,
        data: Any,
        *,
        to: PathLike | None = None,
        memory: str | int | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """The data as the kept components see them. The arguments are those of `transform`."""
        return self.mapping.reconstruct(data, Job(Budget(memory), progress), to)

    def save(self, path: PathLike) -> None:
        """Write an .npz with JSON metadata and a format version, which `pcakit.load` opens."""
        from pcakit.api.storage import save

        save(self, Path(path))

    @cached_property
    def mapping(self) -> Mapping:
        """What applies the model to data."""
        factors = None
        if self.scaled or self.column_weights is not None:
            factors = (1 if self.column_weights is None else np.sqrt(self.column_weights)) / self.scale
        far = (self.mean if factors is None else self.mean * factors) ** 2 > HARMLESS_OFFSET * self.column_variance
        return Mapping(
            centring=Centring(self.mean, self.mean_remainder, factors, far),
            axes=self.components,
            variances=self.explained_variance,
            total_variance=self.total_variance,
            whiten=self.whiten,
            feature_names=self.feature_names,
            label_names=self.label_names,
            missing=self.missing,
            filler=self.filler,
        )

    def _headline(self) -> str:
        how = ("scaled " if self.scaled else "") + ("" if self.centered else "uncentred ")
        return (
            f"PCA of {self.n_samples:,} rows × {self.n_features:,} {how}columns: "
            f"{counted(self.n_components, 'component')}, {self.explained_variance_ratio.sum():.1%} of the variance"
        )

    def _table(self) -> list[tuple[str, ...]]:
        shares = self.explained_variance_ratio[:_SHOWN]
        columns = zip(self.component_names, self.explained_variance, shares, np.cumsum(shares), strict=False)
        rows = [(name, f"{variance:.6g}", f"{share:.1%}", f"{total:.1%}") for name, variance, share, total in columns]
        more = [(f"… {self.n_components - _SHOWN:,} more", "", "", "")] if self.n_components > _SHOWN else []
        return [("", "variance", "share", "cumulative"), *rows, *more]

    def __repr__(self) -> str:
        lines = (
            f"{name:<5}{variance:>12}{share:>8}{total:>12}".rstrip() for name, variance, share, total in self._table()
        )
        return "\n".join((self._headline(), *lines, *map(printable, self.notes)))

    def _repr_html_(self) -> str:
        header, *rows = self._table()
        body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f"<p>{self._headline()}</p><table><tr><th>{'</th><th>'.join(header)}</th></tr>{body}</table>{notes}"


def model_of(given: Any) -> Model:
    """What a public function takes as its model: one as it is, or that of a fitted `pcakit.PCA`."""
    if isinstance(given, Model):
        return given
    if hasattr(given, "_as_model"):
        return given._as_model()
    raise OptionError(
        f"The model must come from pcakit.fit, pcakit.load or pcakit.PCA, but it is of type {type(given).__name__}."
    )


def leaves_something_out(model: Model) -> bool:
    rounding = max(1e-14, 100 * float(np.finfo(model.components.dtype).eps) ** 2)
    return model.left_variance > rounding * model.total_variance and _has_rows_to_spare(model)


def _has_rows_to_spare(model: Model) -> bool:
    return model.effective_samples > model.n_components + 1


def require_something_left(model: Model) -> None:
    if model.left_variance and not _has_rows_to_spare(model):
        raise DataError(
            f"The fit's rows count as {model.effective_samples:.3g} of equal weight, too few for the limits of "
            f"{counted(model.n_components, 'component')}. Fit fewer components (-k), or use more even weights."
        )
    if not leaves_something_out(model):
        raise DataError(
            f"With {counted(model.n_components, 'component')} the model leaves nothing out, so Q is 0 and has no "
            "limit. Fit fewer components (-k)."
        )
