"""`pcakit.PCA`: scikit-learn's estimator, on pcakit's engine."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from numbers import Integral, Real
from operator import attrgetter
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
import sklearn.decomposition
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.validation import validate_data

from pcakit.api import arguments
from pcakit.api.checking import row_distances
from pcakit.api.faults import locating_bad_cells
from pcakit.api.fitting import fit_input, fit_running
from pcakit.api.inputs import Input, open_input
from pcakit.api.kinds import column_names, is_frame, is_sparse, library_of
from pcakit.api.model import Model
from pcakit.api.reading import paths_in
from pcakit.api.settings import Settings
from pcakit.errors import DataError, OptionError, PCAError
from pcakit.formats.dataset import Dataset
from pcakit.messages import listing
from pcakit.passes.source import Job
from pcakit.solvers.plan import SOLVERS
from pcakit.stats.gaps import MISSING
from pcakit.stats.rules import rules
from pcakit.stats.running import Running

_SOLVERS = {"auto": "auto", "full": "svd", "covariance_eigh": "covariance", "arpack": "krylov", "randomized": "krylov"}
_SOLVERS |= {name: name for name in SOLVERS}
_Method = TypeVar("_Method", bound=Callable[..., Any])
_RESULTS = (
    "model_",
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "scale_",
    "n_components_",
    "n_samples_",
    "noise_variance_",
)


def _all_or_nothing(method: _Method) -> _Method:
    """A fit that fails leaves the estimator as it was, not with the old axes and the new width."""

    @wraps(method)
    def attempt(self: "PCA", *arguments: Any, **options: Any) -> Any:
        before = vars(self).copy()
        try:
            return method(self, *arguments, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(_Method, attempt)


class PCA(sklearn.decomposition.PCA):
    """Principal component analysis with scikit-learn's interface and pcakit's accuracy promise.

    Parameters
    ----------
    n_components : int, float or str, default=None
        A count, a share of variance, or a rule: "mle", "kaiser", "parallel", "gavish-donoho".
    whiten : bool, default=False
        Give the scores variance 1.
    svd_solver : str, default="auto"
        "full" is the SVD solver, "covariance_eigh" the covariance solver, and "arpack" and "randomized" the
        Krylov solver. pcakit's own names are accepted too.
    tol : float, default=0.0
        A relative error to accept, where it is looser than the promise.
    random_state : int, RandomState or None, default=None
        Seeds the Krylov solver's start. None is a fixed seed, so that fits repeat.
    scale : bool, default=False
        Divide each column by its standard deviation.
    missing : {"error", "drop", "mean", "impute"}, default="error"
        What to do with NaN.
    copy, iterated_power, n_oversamples, power_iteration_normalizer
        Accepted and without effect: the input is never modified, and iteration runs until it has converged.

    Attributes
    ----------
    model_ : pcakit.Model
        The fit. `pcakit.check`, `pcakit.plot` and the rest take it or the estimator.
    scale_ : ndarray of shape (n_features,)
        The standard deviations that were divided by, or ones.

    All of scikit-learn's attributes are there too.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **sklearn.decomposition.PCA._parameter_constraints,
        "n_components": [
            Interval(Integral, 0, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
            StrOptions(set(rules())),
            None,
        ],
        "svd_solver": [StrOptions(set(_SOLVERS))],
        "tol": [Interval(Real, 0, 1, closed="left")],
        "scale": ["boolean"],
        "missing": [StrOptions(set(MISSING))],
    }
    #: Unlike `feature_names_in_`, also those of files, and numbers.
    _column_names: tuple[str, ...] | None
    #: Sets of parameters that have passed. Checking them takes as long as a small fit.
    _valid: ClassVar[set[tuple[Any, ...]]] = set()

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        scale: bool = False,
        missing: str = "error",
    ) -> None:
        super().__init__(
            n_components,
            copy=copy,
            whiten=whiten,
            svd_solver=svd_solver,
            tol=tol,
            iterated_power=iterated_power,
            n_oversamples=n_oversamples,
            power_iteration_normalizer=power_iteration_normalizer,
            random_state=random_state,
        )
        self.scale = scale
        self.missing = missing

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit on X, which may be anything that `pcakit.fit` takes. Only the weights' proportions matter."""
        self._fit_on(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Exactly `fit` and then `transform`."""
        opened = self._fit_on(X, sample_weight)
        return _scores(self.model_, X, opened)

    @_all_or_nothing
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows, of any size. The result, worked out when first asked for, is that of one fit on all."""
        if self._settings().missing != "error":
            raise OptionError("partial_fit sees each row once, so it cannot treat gaps. Use fit, or missing='error'.")
        before = vars(self).get("_running")
        if before is None and "model_" in vars(self):
            warnings.warn("partial_fit starts afresh: it cannot add to the result of fit.", stacklevel=2)
        opened = self._open(X, reset=before is None)
        if isinstance(self.n_components, Integral) and int(self.n_components) > (width := opened.source.shape[1]):
            raise OptionError(f"n_components={self.n_components} must be at most the {width:,} features.")
        state, stored, weighted = before or (None, opened.source.dtype, False)
        if sample_weight is None or np.any(sample_weight) or np.shape(sample_weight) != opened.source.shape[:1]:
            with locating_bad_cells(opened):
                batch = Running.of(opened.source, arguments.row_weights(sample_weight, opened))
            state = batch if state is None else state.merged(batch)
        elif state is None:
            return self
        self._running = state, np.promote_types(stored, opened.source.dtype), weighted or sample_weight is not None
        self.n_samples_seen_ = state.rows
        for name in _RESULTS:
            self.__dict__.pop(name, None)
        return self

    def transform(self, X: Any) -> Any:
        """The scores of X."""
        return _scores(self._as_model(), X, None if library_of(X) == "dask" else self._open(X, reset=False))

    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these scores."""
        return self._as_model().inverse_transform(np.asarray(X) if is_frame(X) else X)

    def get_covariance(self) -> np.ndarray:
        """The covariance of probabilistic PCA, in the data's units."""
        covariance = self._spectral(self.explained_variance_, self.noise_variance_)
        return (covariance * self.scale_ * self.scale_[:, None]).astype(self.components_.dtype)

    def get_precision(self) -> np.ndarray:
        """The inverse of `get_covariance`; where that is singular, its inverse on the components with variance."""
        precision = self._spectral(self.explained_variance_, self.noise_variance_, inverted=True)
        return (precision / self.scale_ / self.scale_[:, None]).astype(self.components_.dtype)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each row under probabilistic PCA."""
        model, noise = self._as_model(), float(self.noise_variance_)
        variances = np.maximum(model.explained_variance, noise)
        t2, q, _ = row_distances(replace(model, explained_variance=variances), self._open(X, reset=False))
        left = model.n_features - model.n_components
        if not variances.all() or (left and not noise):
            return np.full(len(q), -np.inf)  # a singular covariance has no density
        log_determinant = np.log(variances).sum() + left * np.log(noise or 1) + 2 * np.log(model.scale).sum()
        return -0.5 * (t2 + (q / noise if left else 0) + log_determinant + model.n_features * np.log(2 * np.pi))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of the rows, less any that are dropped for their gaps."""
        return float(np.nanmean(self.score_samples(X)))

    def __getattr__(self, name: str) -> Any:
        if name not in _RESULTS or "_running" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        state, stored, weighted = self._running
        try:
            model = fit_running(state, self._settings(), stored, weighted)
        except PCAError as error:
            raise NotFittedError(f"partial_fit has not seen enough rows yet. {error}") from None
        self._adopt(replace(model, feature_names=self._column_names))
        return vars(self)[name]

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self) or "_running" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "error"
        # Tensors are fitted where they lie, but not through scikit-learn's dispatch, and attributes stay NumPy's.
        tags.array_api_support = False
        return tags

    def _settings(self) -> Settings:
        values = _PARAMETERS(self)
        kinds = tuple(map(type, values))  # 1, 1.0 and True are equal, but not equally valid
        plain = _PLAIN_TYPES.issuperset(kinds)
        if not (plain and (values, kinds) in self._valid):
            self._validate_params()
            if plain and len(self._valid) < 1000:
                self._valid.add((values, kinds))
        seed = self.random_state or 0
        return Settings(
            self.n_components,
            scale=self.scale,
            whiten=self.whiten,
            missing=self.missing,
            solver=_SOLVERS[self.svd_solver],
            tol=self.tol,
            seed=int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)),
            exhaustive=self.svd_solver == "arpack" and not self.tol,  # what tol=0 means to ARPACK
        )

    def _open(self, X: Any, reset: bool) -> Input:
        """The input, with its names and width recorded or checked as scikit-learn does."""
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"
        own = (
            plain
            or library_of(X)
            or is_sparse(X)
            or paths_in(X)
            or isinstance(X, Dataset | np.memmap | np.ma.MaskedArray)
        )
        if not own:
            X = check_array(X, dtype="numeric", ensure_all_finite=False, estimator=self)
        if is_frame(X) or (plain and not reset and "feature_names_in_" in vars(self)):
            validate_data(self, X, reset=reset, skip_check_array=True)
        elif reset:
            self.__dict__.pop("feature_names_in_", None)
        expected = None if reset else self._column_names
        if expected and is_frame(X) and set(expected) != set(map(str, column_names(X))):
            expected = None  # scikit-learn has let it pass, so it goes by position
        opened = open_input(X, Job(), expected=expected)
        if is_frame(X) and opened.dataset.labels:
            opened = _with_categories_as_numbers(opened)
        rows, width = opened.source.shape
        if not rows:
            raise DataError("The data have no rows (0 samples).")
        if reset:
            self.n_features_in_, self._column_names = width, opened.dataset.feature_names
            if self._column_names and library_of(X) == "dask":
                self.feature_names_in_ = np.array(self._column_names, object)
        elif width != self.n_features_in_:
            raise DataError(f"X has {width} features, but PCA is expecting {self.n_features_in_} features as input.")
        return opened

    @_all_or_nothing
    def _fit_on(self, X: Any, sample_weight: Any) -> Input:
        settings, opened = self._settings(), self._open(X, reset=True)
        self._adopt(fit_input(opened, settings, sample_weight).model)
        self.__dict__.pop("_running", None)
        return opened

    def _adopt(self, model: Model) -> None:
        self.model_ = model
        self.components_, self.explained_variance_ = model.components.copy(), model.explained_variance.copy()
        self.mean_, self.scale_ = model.mean.copy(), model.scale.copy()
        self.explained_variance_ratio_, self.singular_values_ = model.explained_variance_ratio, model.singular_values
        self.n_components_, self.n_samples_ = model.n_components, model.n_samples
        left = min(model.n_samples, model.n_features) - model.n_components
        self.noise_variance_ = model.components.dtype.type(model.left_variance / left if left > 0 else 0)

    def _as_model(self) -> Model:
        """The model as the attributes now stand: scikit-learn's users flip and trim `components_` by hand."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This PCA instance is not fitted yet. Call 'fit' or 'partial_fit' first.")
        return replace(
            self.model_,
            components=self.components_,
            explained_variance=self.explained_variance_[: len(self.components_)],
            mean=self.mean_,
            scale=self.scale_,
            whiten=self.whiten,
        )

    def _spectral(self, variances: np.ndarray, noise: float, inverted: bool = False) -> np.ndarray:
        """The matrix that has `variances` along the components and `noise` across them, or its pseudo-inverse."""
        axes, values = self._as_model().components.astype(float), np.append(np.maximum(variances, noise), noise)
        if inverted:
            values = np.divide(1, values, out=np.zeros(len(values)), where=values > 0)
        return (axes.T * (values[:-1] - values[-1])) @ axes + values[-1] * np.eye(axes.shape[1])


_PARAMETERS = attrgetter(*PCA._parameter_constraints)
_PLAIN_TYPES = frozenset((int, float, bool, str, type(None)))


def _with_categories_as_numbers(opened: Input) -> Input:
    """scikit-learn takes any frame that converts to floats, where `pcakit.fit` would set columns aside."""
    try:
        return open_input(np.asarray(opened.frame).astype(float), Job())
    except (TypeError, ValueError):
        names = listing(opened.dataset.labels.names)
        raise DataError(
            f"Column {names} is not numeric. Leave it out, or use pcakit.fit, which sets labels aside."
        ) from None


def _scores(model: Model, X: Any, opened: Input | None) -> Any:
    """As an array even for a dataframe, since `set_output` decides that."""
    if opened is None or library_of(X) == "dask":
        return model.transform(X)
    few = model.mapping.scores_of_few(X)
    return model.mapping.collected_scores(opened) if few is None else few
