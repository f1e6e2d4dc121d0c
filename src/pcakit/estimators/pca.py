"""`pcakit.PCA`: scikit-learn's estimator, on pcakit's engine."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
import sklearn.decomposition
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.validation import validate_data

from pcakit.errors import DataError, OptionError, PCAError
from pcakit.fitting.fit import fit_input
from pcakit.fitting.running import Running
from pcakit.fitting.settings import SCALINGS, Settings
from pcakit.inputs import arrays
from pcakit.inputs.adapter import Data, Input
from pcakit.inputs.faults import locating_bad_cells
from pcakit.inputs.opening import adapter_for, open_input
from pcakit.inputs.per_row import row_weights
from pcakit.messages import listing
from pcakit.model.model import Model
from pcakit.model.parts import Projection
from pcakit.passes.source import Job
from pcakit.solvers.plan import SOLVERS
from pcakit.solvers.rules import rules
from pcakit.steps.gaps import MISSING
from pcakit.steps.step import applied

_SOLVERS = {"auto": "auto", "full": "svd", "covariance_eigh": "covariance", "arpack": "krylov", "randomized": "krylov"}
_SOLVERS |= {name: name for name in SOLVERS}
_Method = TypeVar("_Method", bound=Callable[..., Any])
_RESULTS = (
    "_model",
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
    scale : bool, "pareto" or "range", default=False
        Divide each column by its standard deviation, by the root of that, or by its range.
    prepare : str or list of str, default=None
        Steps to take first, such as "snv,savgol:11:2:1". All methods then take raw rows.
    missing : {"error", "drop", "mean", "impute"}, default="error"
        What to do with NaN.
    copy, iterated_power, n_oversamples, power_iteration_normalizer
        Accepted and without effect: the input is never modified, and iteration runs until it has converged.

    Attributes
    ----------
    model_ : pcakit.Model
        The fit, with any edits of the attributes. `pcakit.check`, `pcakit.plot` and the rest take it or the estimator.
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
        "scale": ["boolean", StrOptions(set(SCALINGS))],
        "prepare": [str, list, tuple, None],
        "missing": [StrOptions(set(MISSING))],
    }
    #: Unlike `feature_names_in_`, also those of files, and numbers.
    _column_names: tuple[str, ...] | None
    #: As it was fitted. The attributes are copies of its arrays, which scikit-learn's users flip and trim by hand.
    _model: Model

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
        scale: bool | str = False,
        missing: str = "error",
        prepare: str | list[str] | None = None,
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
        self.prepare = prepare

    def fit(self, X: Data, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit on X, which may be anything that `pcakit.fit` takes. Only the weights' proportions matter."""
        self._fit_on(X, sample_weight)
        return self

    def fit_transform(self, X: Data, y: Any = None, sample_weight: Any = None) -> Any:
        """Exactly `fit` and then `transform`."""
        opened = self._fit_on(X, sample_weight)
        return self._scores(X, opened, self._model)

    @_all_or_nothing
    def partial_fit(self, X: Data, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows, of any size. The result, worked out when first asked for, is that of one fit on all."""
        settings = self._settings()
        if settings.missing != "error":
            raise OptionError("partial_fit sees each row once, so it cannot treat gaps. Use fit, or missing='error'.")
        if learning := [str(step) for step in settings.steps if step.learns] + ["range scaling"] * (
            self.scale == "range"
        ):
            raise OptionError(
                f"partial_fit sees each row once, but {learning[0]} learns from all. Use fit, or total:SUM."
            )
        before = vars(self).get("_running")
        if before is None and "_model" in vars(self):
            warnings.warn("partial_fit starts afresh: it cannot add to the result of fit.", stacklevel=2)
        opened = self._open(X, reset=before is None)
        if isinstance(self.n_components, Integral) and int(self.n_components) > (width := opened.source.shape[1]):
            raise OptionError(f"n_components={self.n_components} must be at most the {width:,} features.")
        state = before
        if sample_weight is None or np.any(sample_weight) or np.shape(sample_weight) != opened.source.shape[:1]:
            with locating_bad_cells(opened):
                batch = Running.of(
                    applied([step.fit(opened.source, None) for step in settings.steps], opened.source),
                    row_weights(sample_weight, opened),
                )
            state = batch if state is None else state.merged(batch)
        elif state is None:
            return self
        self._running = state
        self.n_samples_seen_ = state.rows
        for name in _RESULTS:
            self.__dict__.pop(name, None)
        return self

    def transform(self, X: Data) -> Any:
        """The scores of X."""
        self._require_fit()
        if type(X) is np.ndarray and X.ndim == 2 and "feature_names_in_" not in vars(self):
            scores = self._few_scores(X)
            if scores is not None:
                return scores
        return self._scores(X, None if adapter_for(X).is_lazy else self._open(X, reset=False))

    def inverse_transform(self, X: Data) -> Data:
        """The rows that have these scores."""
        adapter = adapter_for(X)
        return self._current().inverse_transform(
            np.asarray(X) if adapter.column_names(X) and not adapter.is_lazy else X
        )

    @property
    def model_(self) -> Model:
        self._require_fit()
        model, current = self._model, self._current(np.array)
        names = "components", "explained_variance", "mean", "scale", "whiten"
        return model if all(np.array_equal(getattr(model, name), getattr(current, name)) for name in names) else current

    def get_covariance(self) -> np.ndarray:
        """The covariance of probabilistic PCA, in the data's units."""
        covariance = self._spectral(self.explained_variance_, self.noise_variance_)
        return (covariance * self.scale_ * self.scale_[:, None]).astype(self.components_.dtype)

    def get_precision(self) -> np.ndarray:
        """The inverse of `get_covariance`; where that is singular, its inverse on the components with variance."""
        precision = self._spectral(self.explained_variance_, self.noise_variance_, inverted=True)
        return (precision / self.scale_ / self.scale_[:, None]).astype(self.components_.dtype)

    def score_samples(self, X: Data) -> np.ndarray:
        """The log-likelihood of each row under probabilistic PCA."""
        model, noise = self._current(), float(self.noise_variance_)
        variances = np.maximum(model.explained_variance, noise)
        transformer = replace(model.transformer, projection=Projection(False, model.components, variances))
        t2, q, _ = transformer.distances(self._open(X, reset=False))
        left = model.n_features - model.n_components
        if not variances.all() or (left and not noise):
            return np.full(len(q), -np.inf)  # a singular covariance has no density
        log_determinant = np.log(variances).sum() + left * np.log(noise or 1) + 2 * np.log(model.scale).sum()
        return -0.5 * (t2 + (q / noise if left else 0) + log_determinant + model.n_features * np.log(2 * np.pi))

    def score(self, X: Data, y: Any = None) -> float:
        """The mean log-likelihood of the rows, less any that are dropped for their gaps."""
        return float(np.nanmean(self.score_samples(X)))

    def __getattr__(self, name: str) -> Any:
        if name == "model_":
            self._require_fit()
            name = "_model"  # to raise what its property met
        if name not in _RESULTS or "_running" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        try:
            model = self._running.model(self._settings())
        except PCAError as error:
            raise NotFittedError(f"partial_fit has not seen enough rows yet. {error}") from None
        self._adopt(
            replace(
                model, columns=replace(model.columns, column_names=self._column_names), steps=self._settings().steps
            )
        )
        return vars(self)[name]

    def __getstate__(self) -> dict[str, Any]:
        """It holds only plain values and the model, which goes through the model file, so later releases open it."""
        state = dict(vars(self))
        return state | ({"_running": state["_running"]._asdict()} if "_running" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state | ({"_running": Running(**state["_running"])} if "_running" in state else {}))

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self) or "_running" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "error"
        # Tensors are fitted where they lie, but not through scikit-learn's dispatch, and attributes stay NumPy's.
        tags.array_api_support = False
        return tags

    def _settings(self) -> Settings:
        if not self._has_usual_parameters():
            self._validate_params()
        seed = self.random_state or 0
        return Settings(
            self.n_components,
            scale=self.scale,
            whiten=self.whiten,
            missing=self.missing,
            prepare=self.prepare,
            solver=_SOLVERS[self.svd_solver],
            tol=self.tol,
            seed=int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)),
            exhaustive=self.svd_solver == "arpack" and not self.tol,  # what tol=0 means to ARPACK
        )

    def _has_usual_parameters(self) -> bool:
        """Whether they are valid at a glance. scikit-learn's full check takes as long as a small fit."""
        k, seed, names = self.n_components, self.random_state, (self.svd_solver, self.missing)
        return (
            (k is None or (type(k) is int and k >= 0) or (type(k) is float and 0 < k <= 1))
            and (seed is None or (type(seed) is int and 0 <= seed < 2**32))
            and type(self.copy) is type(self.whiten) is type(self.scale) is bool
            and type(names[0])
            is type(names[1])
            is type(self.iterated_power)
            is type(self.power_iteration_normalizer)
            is str
            and self.prepare is None
            and names[0] in _SOLVERS
            and names[1] in MISSING
            and self.iterated_power == self.power_iteration_normalizer == "auto"
            and (type(self.tol) is float and 0 <= self.tol < 1)
            and (type(self.n_oversamples) is int and self.n_oversamples > 0)
        )

    def _open(self, X: Data, reset: bool) -> Input:
        """The input, with its names and width recorded or checked as scikit-learn does."""
        adapter, expected = adapter_for(X), None if reset else self._column_names
        if adapter is arrays.ADAPTER and not arrays.is_sparse(X):
            arrays.refuse_other_objects(X)
            if not (
                isinstance(X, np.ndarray)
                and X.ndim == 2
                and X.size
                and X.dtype.kind in "biuf"
                and type(X) is not np.matrix
            ):
                X = check_array(X, dtype="numeric", ensure_all_finite=False, estimator=self)
        names = adapter.column_names(X)
        if reset and names and set(map(type, names)) == {str}:
            self.feature_names_in_ = np.array(names, object)
        elif reset and not names:
            self.__dict__.pop("feature_names_in_", None)
        elif not adapter.is_lazy and (reset or not (tuple(names) == expected and "feature_names_in_" in vars(self))):
            if names or (type(X) is np.ndarray and "feature_names_in_" in vars(self)):
                validate_data(self, X, reset=reset, skip_check_array=True)
            if names and expected and set(expected) != set(map(str, names)):
                expected = None  # scikit-learn has let it pass, so it goes by position
        opened = open_input(X, Job(), expected=expected, for_model=not reset)
        if names and not adapter.is_lazy and opened.dataset.labels:
            opened = _with_categories_as_numbers(opened)
        rows, width = opened.source.shape
        if not rows:
            raise DataError("The data have no rows (0 samples).")
        if reset:
            self.n_features_in_, self._column_names = width, opened.dataset.feature_names
            if self._column_names and adapter.is_lazy:
                self.feature_names_in_ = np.array(self._column_names, object)
        elif width != self.n_features_in_:
            raise DataError(f"X has {width} features, but PCA is expecting {self.n_features_in_} features as input.")
        return opened

    @_all_or_nothing
    def _fit_on(self, X: Data, sample_weight: Any) -> Input:
        settings, opened = self._settings(), self._open(X, reset=True)
        self._adopt(fit_input(opened, settings, sample_weight).model)
        self.__dict__.pop("_running", None)
        return opened

    def _adopt(self, model: Model) -> None:
        self._model = model
        self.components_, self.explained_variance_ = model.components.copy(), model.explained_variance.copy()
        self.mean_, self.scale_ = model.mean.copy(), model.scale.copy()
        self.explained_variance_ratio_, self.singular_values_ = model.explained_variance_ratio, model.singular_values
        self.n_components_, self.n_samples_ = model.n_components, model.n_samples
        left = min(model.n_samples, model.n_features) - model.n_components
        self.noise_variance_ = model.components.dtype.type(model.left_variance / left if left > 0 else 0)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This PCA instance is not fitted yet. Call 'fit' or 'partial_fit' first.")

    def _current(self, take: Callable[[np.ndarray], np.ndarray] = lambda array: np.asarray(array).view()) -> Model:
        """The model as the attributes now stand: by default on their own memory, for use at once."""
        self._require_fit()
        axes, mean, scale = take(self.components_), take(self.mean_), take(self.scale_)
        method = self._model.scaling.method if self._model.scaled or (scale == 1).all() else "standard"
        projection = Projection(bool(self.whiten), axes, take(self.explained_variance_[: len(axes)]))
        scaling = replace(self._model.scaling, mean=mean, scale=scale, method=method)
        return replace(self._model, scaling=scaling, projection=projection)

    def _few_scores(self, values: Data) -> np.ndarray | None:
        current = self.mean_, self.scale_, self.components_, self.explained_variance_
        return self._model.transformer.few_scores(values, current, self.whiten)

    def _scores(self, X: Data, opened: Input | None, model: Model | None = None) -> Data:
        """As an array even for a dataframe, since `set_output` decides that."""
        if opened is None or opened.adapter.is_lazy:
            return self.model_.transform(X)
        scores = self._few_scores(getattr(getattr(opened.source, "matrix", None), "values", None))
        return (model or self._current()).transformer.collected_scores(opened) if scores is None else scores

    def _spectral(self, variances: np.ndarray, noise: float, inverted: bool = False) -> np.ndarray:
        """The matrix that has `variances` along the components and `noise` across them, or its pseudo-inverse."""
        axes, values = self._current().components.astype(float), np.append(np.maximum(variances, noise), noise)
        if inverted:
            values = np.divide(1, values, out=np.zeros(len(values)), where=values > 0)
        return (axes.T * (values[:-1] - values[-1])) @ axes + values[-1] * np.eye(axes.shape[1])


# Pickles name it, so it goes by its public name, which will not move.
PCA.__module__ = "pcakit"


def _with_categories_as_numbers(opened: Input) -> Input:
    """scikit-learn takes any frame that converts to floats, where `pcakit.fit` would set columns aside."""
    try:
        return open_input(np.asarray(opened.original).astype(float), Job())
    except (TypeError, ValueError):
        names = listing(opened.dataset.labels.names)
        raise DataError(
            f"Column {names} is not numeric. Leave it out, or use pcakit.fit, which sets labels aside."
        ) from None
