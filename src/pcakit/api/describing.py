"""`pcakit.describe`: what the components mean."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pcakit.api import arguments
from pcakit.api.checking import row_distances
from pcakit.api.inputs import Input
from pcakit.api.kinds import column_names, host_vector, is_frame
from pcakit.api.model import Model, model_of
from pcakit.api.results import labelled, like_input
from pcakit.errors import DataError
from pcakit.formats.options import terms
from pcakit.messages import printable
from pcakit.passes.source import Job
from pcakit.passes.weights import RowWeights
from pcakit.stats import meaning
from pcakit.stats.class_means import class_means
from pcakit.stats.gaps import Filler

_LEADING = 5


@dataclass(frozen=True, eq=False)
class Variables:
    """Each table has a row for each variable and a column for each component."""

    names: tuple[str, ...]
    #: With the scores, and its square.
    correlation: Any
    cos2: Any
    #: In per cent; None for supplementary variables, which contribute nothing.
    contribution: Any = None


@dataclass(frozen=True, eq=False)
class Rows:
    scores: Any
    #: The share of a row's squared distance from the centre that lies along each component.
    cos2: Any
    #: A row's share of each component's variance, in per cent; None for supplementary rows.
    contribution: Any
    distance: np.ndarray


@dataclass(frozen=True, eq=False)
class Categories:
    """The mean rows of the categories of supplementary columns."""

    #: "column: category".
    names: tuple[str, ...]
    scores: Any
    cos2: Any
    #: A mean score in standard errors; beyond ±2 it is unlikely to be chance.
    v_test: Any
    distance: np.ndarray
    #: For each column, the share of each component's variance that lies between its categories.
    eta2: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    variables: Variables
    rows: Rows
    #: For each component, the variables that contribute most, with their correlations.
    leading: dict[str, list[tuple[str, float]]]
    supplementary_variables: Variables | None = None
    supplementary_categories: Categories | None = None
    supplementary_rows: Rows | None = None

    def __repr__(self) -> str:
        tops = ((name, ", ".join(f"{variable} {r:+.2f}" for variable, r in top)) for name, top in self.leading.items())
        return "\n".join(
            ["Leading variables, with their correlations", *(printable(f"{a}: {b}") for a, b in tops)][:11]
        )


def describe(
    model: Model, data: Any, *, weights: Any = None, supplementary: Any = None, supplementary_rows: Any = None
) -> Description:
    """Correlations, cos² and contributions of the variables and of the rows that were fitted.

    Parameters
    ----------
    weights
        Those of the fit, if it had any.
    supplementary
        Columns that took no part in the fit: their names in `data`, or a dict or dataframe of them. Numeric ones
        are correlated with the scores, and the others are taken as categories.
    supplementary_rows
        Further rows to place on the components.
    """
    model = model_of(model)
    if model.weighted and weights is None:
        raise DataError(
            "This model was fitted with weights, on which the contributions depend. Pass the same weights=."
        )
    given = isinstance(supplementary, Mapping) or is_frame(supplementary)
    names = [] if given else [str(term) for term in terms(supplementary)]
    opened = model.mapping.open(data, Job(), aside=[*names, *arguments.named_columns(weights, None)])
    scores, distance = _placed(model, opened)
    complete = ~np.isnan(distance)
    row_weights = arguments.row_weights(weights, opened)
    shares = RowWeights.proportional_to(complete * (1.0 if row_weights is None else row_weights)).values
    shares = np.ones(len(scores)) if shares is None else shares
    components, table = model.component_names, partial(labelled, opened)

    variable_names = model.variable_names
    correlation = correlations(model)
    tables = (correlation, correlation**2, 100 * model.components.T.astype(float) ** 2)
    squares = shares[:, None] * scores**2
    totals = np.nansum(squares, axis=0) if model.of_class_means else model.explained_variance * model.divisor
    contribution = meaning.ratio(100 * squares, totals)
    description = Description(
        Variables(variable_names, *(table(values, components, "variable", variable_names) for values in tables)),
        replace(_rows(model, opened, scores, distance), contribution=like_input(opened, contribution, components)),
        leading_variables(model),
    )
    if supplementary_rows is not None:
        others = model.mapping.open(supplementary_rows, Job())
        description = replace(description, supplementary_rows=_rows(model, others, *_placed(model, others)))

    columns = (
        _columns(supplementary, len(scores))
        if given
        else {name: opened.dataset.labels.column(name) for name in opened.dataset.label_names(names)}
    )
    scores = np.nan_to_num(scores)
    if numeric := {name: column for name, column in columns.items() if column.dtype.kind in "iuf"}:
        values = np.array([meaning.correlation(column, scores, shares) for column in numeric.values()])
        correlation, cos2 = (table(part, components, "variable", list(numeric)) for part in (values, values**2))
        description = replace(description, supplementary_variables=Variables(tuple(numeric), correlation, cos2))
    if textual := {name: column for name, column in columns.items() if name not in numeric}:
        description = replace(description, supplementary_categories=_categories(model, opened, textual, scores, shares))
    return description


def correlations(model: Model) -> np.ndarray:
    """p × k: of each variable with the scores of the rows that were fitted. A constant column has 0."""
    return np.clip(meaning.ratio(model.loadings, np.sqrt(model.column_variance)[:, None]), -1, 1)


def leading_variables(model: Model) -> dict[str, list[tuple[str, float]]]:
    """For each component with variance, the variables of greatest contribution and their correlations."""
    leading, names = {}, model.variable_names
    for name, axis, variance in zip(model.component_names, model.components, model.explained_variance, strict=True):
        top = [column for column in meaning.largest(np.abs(axis), _LEADING) if axis[column]]
        if variance:
            values = axis[top] * np.sqrt(variance / model.column_variance[top])
            leading[name] = [(names[column], float(value)) for column, value in zip(top, values, strict=True)]
    return leading


def _placed(model: Model, opened: Input) -> tuple[np.ndarray, np.ndarray]:
    """The rows' scores, never whitened, and their distances from the centre."""
    needed = 32 * opened.source.shape[0] * model.n_components
    opened.source.job.budget.require(needed, "Describing every row", "Keep fewer components, or describe fewer rows.")
    found = row_distances(model, opened)
    return model.mapping.unwhitened.scores(opened).whole(float), np.sqrt(found.kept + found.q)


def _rows(model: Model, opened: Input, scores: np.ndarray, distance: np.ndarray) -> Rows:
    cos2, names = meaning.ratio(scores, distance[:, None]) ** 2, model.component_names
    return Rows(like_input(opened, scores, names), like_input(opened, cos2, names), None, distance)


def _columns(given: Any, rows: int) -> dict[str, np.ndarray]:
    columns = {}
    for key in given if isinstance(given, Mapping) else column_names(given):
        name, column = str(key), host_vector(given[key])
        if column.shape != (rows,):
            raise DataError(f"The supplementary column {name!r} must have a value for each of the {rows:,} rows.")
        is_categorical = str(getattr(given[key], "dtype", "")) == "category"
        columns[name] = column.astype(object) if is_categorical else column
    return columns


def _categories(
    model: Model, opened: Input, columns: dict[str, np.ndarray], scores: np.ndarray, weights: np.ndarray
) -> Categories:
    centring, source = model.mapping.centring, model.mapping.treated(opened)
    if model.missing == "drop":
        source = Filler.of_means(model.mean).applied(source)
    names, parts, eta2 = [], [], {}
    for name, column in columns.items():
        levels, classes = np.unique([str(cell) or "(none)" for cell in column], return_inverse=True)
        means, origin = class_means(source, classes, weights)
        centred = (means + (origin - model.mean)) * (1 if centring.factors is None else centring.factors)
        mean_scores, v_test, eta2[name] = meaning.categories(classes, scores, weights)
        names += [f"{name}: {level}" for level in levels]
        parts.append((mean_scores, v_test, np.linalg.norm(centred, axis=1)))
    mean_scores, v_test, distance = map(np.concatenate, zip(*parts, strict=True))
    tables = (mean_scores, meaning.ratio(mean_scores, distance[:, None]) ** 2, v_test)
    mean_scores, cos2, v_test = (labelled(opened, table, model.component_names, "category", names) for table in tables)
    return Categories(tuple(names), mean_scores, cos2, v_test, distance, eta2)
