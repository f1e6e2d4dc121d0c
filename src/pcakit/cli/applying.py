"""`pcakit transform`, `pcakit reconstruct` and `pcakit check`: a saved model on new rows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pcakit.api import arguments, checking
from pcakit.api.inputs import Input
from pcakit.api.mapping import Mapping
from pcakit.api.model import Model
from pcakit.api.storage import load
from pcakit.cli import pictures, summary
from pcakit.cli.session import Session
from pcakit.cli.terminal import show, show_json, table, tell
from pcakit.formats.dataset import Labels
from pcakit.formats.writers.result import Result
from pcakit.formats.writers.table import TABLE_WRITERS, check_capacity, write_table
from pcakit.messages import counted

_LISTED = 20


def transform(session: Session) -> None:
    _apply(session, Mapping.scores)


def reconstruct(session: Session) -> None:
    _apply(session, Mapping.reconstruction)


def check(session: Session) -> None:
    options = session.options
    session.check_outputs([(options.output, TABLE_WRITERS), (options.plot, pictures.FORMATS)], [options.model])
    model = load(options.model)
    checking.require_limits(model, options.confidence, options.training)
    opened = _open(session, model, arguments.named_columns(options.weights, None))
    found = checking.check(model, opened, options.confidence, options.training, weights=options.weights)
    worst = found.worst_first
    drivers = found.drivers(worst if options.output or options.json else worst[:_LISTED])
    causes = {
        row: ", ".join(f"{name} ({share:.0%})" for name, share in top if share >= 0.005) for row, top in drivers.items()
    }
    if options.output:
        rows = range(len(found.t2))
        numbers = Labels(("row",), lambda: ((opened.row_number(row),) for row in rows))
        why = Labels(("driven by",), lambda: ((causes.get(row, ""),) for row in rows))
        verdicts = np.where(np.isnan(found.q), np.nan, found.outlier)
        values = np.column_stack(
            [found.t2, found.q, verdicts, np.tile([found.t2_limit, found.q_limit], (len(rows), 1))]
        )
        labels = numbers.beside(opened.row_labels).beside(why)
        result = Result.of("check", ["t2", "q", "outlier", "t2_limit", "q_limit"], values, labels)
        write_table(options.output, result, session.job.budget)
    if options.plot:
        from pcakit import plot

        pictures.save_figure(partial(plot.outliers, found), options.plot)

    if options.json:
        limits = {name: getattr(found, name) for name in ("confidence", "t2_limit", "q_limit", "t2_method", "q_method")}
        per_row = {"t2": summary.nulled(found.t2), "q": summary.nulled(found.q), "outlier": found.outlier}
        flagged = [{"row": opened.row_number(row), "driven_by": drivers[row]} for row in worst]
        show_json(summary.read_json(opened.dataset) | limits | per_row | {"worst_first": flagged})
        return
    lines = [*summary.read_lines(opened.dataset), "", f"{found!r}."]
    if len(listed := worst[:_LISTED]):
        names = found.row_names(listed) if opened.naming_label else [""] * len(listed)
        body = [
            (
                f"{opened.row_number(row)} {name}".strip(),
                _marked(found.t2[row], found.t2_limit),
                _marked(found.q[row], found.q_limit),
                causes[row],
            )
            for row, name in zip(listed, names, strict=True)
        ]
        lines += ["", *table([("row", "T² ", "Q ", "driven by (share of the statistic)"), *body], left=(0, 3))]
        lines += ["Worst first; * is over its limit." + (" -o writes every row." if len(worst) > _LISTED else "")]
    show(lines)


def _marked(value: float, limit: float) -> str:
    return f"{value:#.4g}".rstrip(".") + ("*" if value > limit else " ")


def _open(session: Session, model: Model, aside: Sequence[str] = ()) -> Input:
    reading = session.read_options(aside, expected=model.feature_names, carried=model.label_names)
    return model.mapping.open(session.open(reading), session.job)


def _apply(session: Session, result_of: Callable[[Mapping, Input], Result]) -> None:
    options = session.options
    session.check_outputs([(options.output, TABLE_WRITERS)], [options.model])
    model = load(options.model)
    opened = _open(session, model)
    result = result_of(model.mapping, opened)
    if options.output:
        check_capacity(options.output, result.rows, len(result.header), session.job.budget)
    kept, fitted = checking.kept_share(model, opened), float(model.explained_variance_ratio.sum())
    if options.output:
        write_table(options.output, result, session.job.budget)
    if options.json:
        show_json(summary.read_json(opened.dataset) | {"n_components": model.n_components, "variance_kept": kept})
        return
    verdict = (
        f"With {counted(model.n_components, 'component')}, {kept:.1%} of these rows' variance about the model's mean "
        f"is kept ({fitted:.1%} for the rows that were fitted)."
    )
    show([*summary.read_lines(opened.dataset), verdict])
    if model.missing == "drop":
        tell("Note: The model drops rows with gaps, so any such row's results are NaN.")
    if options.output:
        tell(f"Wrote {options.output}")
