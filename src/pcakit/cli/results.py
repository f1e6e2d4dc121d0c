"""`-o`: all results of a fit in one workbook or one MATLAB file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.cli import summary
from pcakit.cli.findings import SHOWN, Findings
from pcakit.formats.dataset import Labels
from pcakit.formats.writers.mat import label_cells, write_mat
from pcakit.formats.writers.output import replacing
from pcakit.formats.writers.result import Result
from pcakit.formats.writers.table import check_capacity
from pcakit.formats.writers.workbook import write_workbook
from pcakit.kernels.memory import Budget

RESULT_FORMATS = (".xlsx", ".mat")


def write_results(path: Path, findings: Findings, budget: Budget) -> None:
    model, (rows, columns) = findings.model, findings.everything.source.shape
    check_capacity(path, max(rows, columns), model.n_components + len(findings.everything.dataset.labels.names), budget)
    with replacing(path) as draft:
        if path.suffix.lower() == ".mat":
            write_mat(draft, _variables(findings))
        else:
            write_workbook(draft, list(_sheets(findings)))


def _variables(findings: Findings) -> dict[str, Any]:
    """Named and shaped as the outputs of MATLAB's pca."""
    model = findings.model
    with np.errstate(divide="ignore"):  # so that score is (X − mu) ./ sigma * coeff under any weights
        sigma = model.scale if model.column_weights is None else model.scale / np.sqrt(model.column_weights)
    numbers = {
        "coeff": model.components.T,
        "score": findings.scores(rotated=False).whole(float),
        "latent": model.explained_variance,
        "explained": 100 * model.explained_variance_ratio,
        "mu": model.mean[None],
        "sigma": sigma[None],
    }
    if rotation := findings.rotation:
        numbers |= {"rotated_loadings": rotation.loadings, "rotated_score": findings.scores().whole(float)}
        numbers |= {"rotation": rotation.rotation}
    texts = label_cells(findings.everything.row_labels)
    if model.feature_names:
        texts["variables"] = np.array([model.feature_names], object)
    if findings.options.supplementary and (variables := findings.description.supplementary_variables):
        numbers["supplementary_correlation"] = variables.correlation
        texts["supplementary_variables"] = np.array(variables.names, object)
    if findings.options.supplementary and (categories := findings.description.supplementary_categories):
        numbers["category_score"] = categories.scores
        texts["categories"] = np.array(categories.names, object)
    return {name: np.asarray(values, float) for name, values in numbers.items()} | texts


def _sheets(findings: Findings) -> Iterator[Result]:
    model, dataset = findings.model, findings.everything.dataset
    yield _variances("variance", model)
    yield findings.loadings(rotated=False)
    yield findings.scores(rotated=False)
    if rotation := findings.rotation:
        names = rotation.component_names
        yield _variances("rotated variance", rotation)
        yield replace(findings.loadings(), title="rotated loadings")
        yield replace(findings.scores(), title="rotated scores")
        if rotation.method == "promax":
            yield _named("rotated correlations", "component", names, names, rotation.correlation)
    yield findings.by_variable("axes", model.component_names, model.components.T)
    yield findings.by_variable("centre and scale", ["mean", "scale"], np.column_stack([model.mean, model.scale]))
    if model.n_components and not model.of_class_means:
        yield from _description_sheets(findings)
    method = [
        *dataset.record,
        summary.method_line(model),
        *model.notes,
        "Variances divide by n − 1. Loadings are the unit axes times their standard deviations.",
        f"Correlations, cos² and contributions (in per cent) are given for up to {SHOWN} unrotated components.",
        *(
            [f"Rotation: {rotation.method}, with Kaiser's normalisation. Rotated scores have variance 1."]
            if rotation
            else []
        ),
    ]
    yield _named("method", "what was read and done", method, [], np.empty((len(method), 0)))


def _description_sheets(findings: Findings) -> Iterator[Result]:
    description, components = findings.description, findings.model.component_names[:SHOWN]

    def side_by_side(**tables: np.ndarray) -> tuple[list[str], np.ndarray]:
        columns = [
            f"{title.replace('cos2', 'cos²').replace('_', '-')} {name}" for title in tables for name in components
        ]
        return columns, np.hstack(list(tables.values()))

    variables, rows = description.variables, description.rows
    assert rows is not None
    tables = side_by_side(correlation=variables.correlation, cos2=variables.cos2, contribution=variables.contribution)
    yield findings.by_variable("variables", *tables)
    yield Result.of("rows", *side_by_side(cos2=rows.cos2, contribution=rows.contribution), findings.active.row_labels)
    if extra := description.supplementary_variables:
        tables = side_by_side(correlation=extra.correlation, cos2=extra.cos2)
        yield _named("supplementary variables", "variable", extra.names, *tables)
    if groups := description.supplementary_categories:
        tables = side_by_side(score=groups.scores, cos2=groups.cos2, v_test=groups.v_test)
        yield _named("supplementary categories", "category", groups.names, *tables)
    if (others := description.supplementary_rows) and findings.supplementary:
        tables = side_by_side(score=others.scores, cos2=others.cos2)
        yield Result.of("supplementary rows", *tables, findings.supplementary.row_labels)


def _variances(title: str, components: Any) -> Result:
    shares = 100 * components.explained_variance_ratio
    values = np.column_stack([components.explained_variance, shares, np.cumsum(shares)])
    return _named(title, "component", components.component_names, ["variance", "share (%)", "cumulative (%)"], values)


def _named(title: str, label: str, names: Sequence[str], columns: Sequence[str], values: np.ndarray) -> Result:
    return Result.of(title, columns, values, Labels.of({label: names}))
