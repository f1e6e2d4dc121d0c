"""What the commands print."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcakit.cli.findings import SHOWN, Findings
from pcakit.cli.terminal import table
from pcakit.formats.dataset import Dataset
from pcakit.kernels.host import largest
from pcakit.messages import Finding, counted, listing
from pcakit.model.model import Model
from pcakit.stats.choose import SHARES
from pcakit.stats.describe import leading_variables
from pcakit.stats.rotation import Rotation

_BAR = 30
_SHOWN_ROWS = 20


def read_lines(dataset: Dataset) -> list[str]:
    return [dataset.headline(), *(f"  {note}" for note in dataset.notes)]


def read_json(dataset: Dataset) -> dict[str, Any]:
    return {
        "n_samples": dataset.shape[0],
        "n_features": dataset.shape[1],
        "feature_names": dataset.feature_names,
        "labels": dataset.labels.names,
        "variable": dataset.variable,
        "notes": dataset.notes,
    }


def method_line(model: Model) -> str:
    scaling = {"none": "not scaled", "standard": "scaled"}.get(model.scaling.method, f"{model.scaling.method}-scaled")
    steps = ["Centred" if model.centered else "Not centred", scaling]
    if model.prepare:
        steps[0] = f"Prepared by {','.join(model.prepare)}, {steps[0].lower()}"
    if categories := [category.name for category in model.columns.categories]:
        steps.append(f"with the categories of {listing(categories)}")
    steps += ["weighted"] * model.weighted + ["whitened"] * model.whiten
    passes = f"{model.run.passes:,} pass{'' if model.run.passes == 1 else 'es'}"
    return f"{', '.join(steps)}. Solver: {model.run.solver}, {passes} ({model.run.reason})."


def fit_lines(findings: Findings) -> list[str]:
    model, options = findings.model, findings.options
    listed = model.leading(SHOWN)
    lines = [*read_lines(findings.everything.dataset), method_line(model), ""]
    lines += _variance_table(listed.component_names, listed.explained_variance, listed.explained_variance_ratio)
    more = f" (the first {SHOWN} are shown)" if model.n_components > SHOWN else ""
    beyond = f"more than {len(model.spectrum):,}"
    reaching = ", ".join(f"{share:.0%}: {model.components_for(share) or beyond}" for share in SHARES)
    lines += [
        "",
        f"Kept {counted(model.n_components, 'component')}{more}: {model.explained_variance_ratio.sum():.1%} of the "
        f"total variance of {model.total_variance:.6g}.",
        *([f"Components to reach {reaching}."] if model.total_variance else []),
        *(note for note in model.notes if isinstance(note, Finding)),
    ]
    if options.describe:
        tops = leading_variables(listed).items()
        rows = [(name, ", ".join(f"{variable} {r:+.2f}" for variable, r in top)) for name, top in tops]
        lines += ["", "Leading variables, with their correlations", *table(rows, left=(0, 1))]
    if options.supplementary or findings.supplementary:
        lines += _supplementary_lines(findings)
    if findings.rotation:
        lines += _rotation_lines(model, findings.rotation)
    return lines


def fit_json(findings: Findings) -> dict[str, Any]:
    model, dataset, options = findings.model, findings.everything.dataset, findings.options
    values = read_json(dataset) | {
        "n_samples": model.n_samples,
        "n_features": model.n_features - len(model.empty_columns),
        "feature_names": model.feature_names,
        "prepare": model.prepare,
        "n_components": model.n_components,
        "explained_variance": model.explained_variance,
        "explained_variance_ratio": model.explained_variance_ratio,
        "total_variance": model.total_variance,
        "solver": model.run.solver,
        "reason": model.run.reason,
        "passes": model.run.passes,
        "residual": model.run.residual,
        "left_out": [findings.active.row_number(row) for row in model.left_out],
        "notes": (*dataset.notes, *model.notes),
    }
    if rotation := findings.rotation:
        values["rotation"] = {name: getattr(rotation, name) for name in ("method", "explained_variance", "loadings")}
    if options.describe:
        values["leading"] = leading_variables(model.leading(SHOWN))
    if options.supplementary or findings.supplementary:
        values["supplementary"] = {
            title: dict(zip(names, numbers, strict=True)) for title, names, numbers in _supplementary(findings)
        }
    return values


def _variance_table(names: Sequence[str], variances: np.ndarray, shares: np.ndarray) -> list[str]:
    rows = [
        (name, f"{variance:.6g}", f"{share:.1%}", f"{total:.1%}", "█" * round(_BAR * share / (shares[0] or 1)))
        for name, variance, share, total in zip(names, variances, shares, np.cumsum(shares), strict=True)
    ]
    return table([("", "variance", "share", "cumulative", ""), *rows], left=(0, 4))


def _matrix_lines(title: str, rows: Sequence[str], columns: Sequence[str], values: np.ndarray) -> list[str]:
    form = "{:.3f}" if 0.1 <= np.nanmax(np.abs(values), initial=0) < 1e5 else "{:.3g}"
    body = [(name, *map(form.format, row)) for name, row in zip(rows[:_SHOWN_ROWS], values, strict=False)]
    more = [f"… and {len(rows) - _SHOWN_ROWS:,} more"] if len(rows) > _SHOWN_ROWS else []
    return ["", title, *table([("", *columns), *body]), *more]


def _supplementary(findings: Findings) -> list[tuple[str, Sequence[str], np.ndarray]]:
    description, parts = findings.description, []
    if variables := description.supplementary_variables:
        parts.append(("correlations", list(variables.names), variables.correlation))
    if categories := description.supplementary_categories:
        parts.append(("category scores", list(categories.names), categories.scores))
    if (rows := description.supplementary_rows) and findings.supplementary:
        parts.append(("row scores", findings.supplementary.row_names(np.arange(len(rows.scores))), rows.scores))
    return list(parts)


def _supplementary_lines(findings: Findings) -> list[str]:
    components = findings.model.component_names[:SHOWN]
    parts = _supplementary(findings)
    return [
        line
        for title, names, values in parts
        for line in _matrix_lines(f"Supplementary {title}", names, components, values)
    ]


def _rotation_lines(model: Model, rotation: Rotation) -> list[str]:
    names, loadings = rotation.component_names[:SHOWN], rotation.loadings[:, :SHOWN]
    lines = ["", f"After {rotation.method} rotation"]
    lines += _variance_table(names, rotation.explained_variance[:SHOWN], rotation.explained_variance_ratio[:SHOWN])
    many = len(loadings) > _SHOWN_ROWS
    shown = largest(np.abs(loadings).max(axis=1), _SHOWN_ROWS) if many else np.arange(len(loadings))
    variables = model.variable_names
    title = "The largest rotated loadings" if many else "Rotated loadings"
    return lines + _matrix_lines(title, [variables[column] for column in shown], names, loadings[shown])
