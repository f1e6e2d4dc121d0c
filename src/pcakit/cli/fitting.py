"""`pcakit fit`, `pcakit choose` and `pcakit impute`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.cli import pictures, summary
from pcakit.cli.findings import Findings
from pcakit.cli.json_output import show_json
from pcakit.cli.results import RESULT_FORMATS, write_results
from pcakit.cli.session import Session
from pcakit.cli.terminal import show, table, tell
from pcakit.errors import OptionError, PCAError
from pcakit.fitting.covariance import covariance_model
from pcakit.fitting.fit import fit_input
from pcakit.fitting.settings import Settings
from pcakit.formats.options import positions, terms
from pcakit.formats.selection import only_rows
from pcakit.formats.writers.table import TABLE_WRITERS, check_capacity, write_table
from pcakit.inputs.adapter import Input
from pcakit.inputs.categories import asked_names
from pcakit.inputs.per_row import named_columns
from pcakit.messages import Finding, option
from pcakit.stats import choose as choosing
from pcakit.stats import impute as imputing


def fit(session: Session) -> None:
    options = session.options
    settings = Settings(options.k, whiten=options.whiten, limits=options.limits, **_analysis(options))
    plots = pictures.requested(options.plot)
    _check_covariance(options)
    outputs = [(options.scores, TABLE_WRITERS), (options.loadings, TABLE_WRITERS), (options.output, RESULT_FORMATS)]
    outputs += [(options.model, (".npz",)), (options.report, (".html", ".htm"))]
    class_file = [Path(options.class_means)] if options.class_means else []
    session.check_outputs([*outputs, *((path, pictures.FORMATS) for _, path in plots)], class_file)
    if options.device not in (None, "cpu"):
        from pcakit.kernels.device import backend_for

        backend_for(options.device)  # a missing GPU is told before a long read

    everything = _open(session, [str(term) for term in terms(options.supplementary)], options.color)
    active, supplementary = _split_rows(session, everything)
    _check_before_fitting(session, everything, settings)
    if options.covariance:
        model = covariance_model(active, settings, options.n_samples)
    else:
        spared = [*terms(options.labels), *terms(options.supplementary)]
        model = fit_input(active, settings, options.weights, options.class_means, spared).model
    if model.columns.categories:
        everything, active = (model.transformer.open(part, session.job) for part in (everything, active))
    findings = Findings(model, options, everything, active, supplementary)

    lines = [] if options.json else summary.fit_lines(findings)
    if options.model:
        model.save(options.model)
    for path, result in ((options.scores, findings.scores), (options.loadings, findings.loadings)):
        if path:
            write_table(path, result(), session.job.budget)
    if options.output:
        write_results(options.output, findings, session.job.budget)
    try:
        pictures.draw(findings, plots)
    except PCAError:
        _tell_written(options.scores, options.loadings, options.output, options.model)
        raise

    if options.json:
        show_json(summary.fit_json(findings))
        return
    show(lines)
    for note in model.notes:
        if not isinstance(note, Finding):
            tell(f"Note: {note}")
    _tell_written(*(path for path, _ in outputs), *(path for _, path in plots))


def choose(session: Session) -> None:
    options, opened = session.options, _open(session)
    counts = choosing.choose(opened, weights=options.weights, class_means=options.class_means, **_analysis(options))
    if options.json:
        show_json({**summary.read_json(opened.dataset), "components": counts})
        return
    rows = [(rule, "n/a" if count is None else f"{count:,}", choosing.MEANINGS[rule]) for rule, count in counts.items()]
    show([*summary.read_lines(opened.dataset), "", *table([("-k", "keeps", ""), *rows], left=(0, 2))])


def impute(session: Session) -> None:
    options = session.options
    session.check_outputs([(options.output, TABLE_WRITERS)])
    opened = session.open(session.read_options())
    check_capacity(options.output, *opened.source.shape, session.job.budget)
    model = imputing.filling_model(opened, options.k, options.scale)
    imputing.write_filled(model, opened, options.output)
    if options.json:
        show_json(summary.read_json(opened.dataset) | {"notes": (*opened.dataset.notes, *model.notes)})
    else:
        show([*summary.read_lines(opened.dataset), *model.notes])
        _tell_written(options.output)


def _check_covariance(options: argparse.Namespace) -> None:
    if options.n_samples and not options.covariance:
        raise OptionError("--n-samples goes with --covariance.")
    of_rows = ("scores", "weights", "class_means", "limits", "robust", "prepare", "supplementary", "supplementary_rows")
    asked = [option(name) for name in (*of_rows, "color", "column_weights") if getattr(options, name)]
    asked += [f"--plot {kind}" for kind, _ in options.plot if kind in ("scores", "biplot", "outliers")]
    if options.covariance and (asked := asked + ["--categories"] * bool(options.analysed_categories)):
        raise OptionError(f"{asked[0]} needs the rows themselves, which a covariance matrix does not hold.")


def _tell_written(*paths: Path | None) -> None:
    if written := [str(path) for path in paths if path]:
        tell(f"Wrote {', '.join(written)}")


def _analysis(options: argparse.Namespace) -> dict[str, Any]:
    names = ("center", "scale", "prepare", "missing", "robust", "column_weights", "solver", "tol", "seed")
    return {name: getattr(options, name) for name in names} | {"categories": options.analysed_categories}


def _open(session: Session, aside: list[str] | None = None, shown: str | None = None) -> Input:
    named = named_columns(session.options.weights, session.options.class_means)
    aside, categories = [*(aside or ()), *named], session.options.analysed_categories
    opened = session.open(
        session.read_options([*aside, *asked_names(categories)], shown=shown, categories=bool(categories))
    )
    dataset = opened.dataset
    first_row = dict(zip(dataset.labels.names, next(dataset.labels.rows(), ()), strict=False))
    working = {*dataset.label_names(aside), shown} - set(dataset.label_names(session.options.labels))
    return replace(
        opened,
        unlisted=tuple(name for name, cell in first_row.items() if name in working and not isinstance(cell, str)),
    )


def _split_rows(session: Session, everything: Input) -> tuple[Input, Input | None]:
    """The rows that are fitted, and the supplementary ones."""
    selection, dataset = session.options.supplementary_rows, everything.dataset
    if selection is None:
        return everything, None
    if session.options.scheduler:
        raise OptionError("With --scheduler, fit with --rows and place the others with pcakit transform.")
    numbers = np.arange(1, dataset.shape[0] + 1) if dataset.row_numbers is None else dataset.row_numbers
    aside = np.isin(numbers - 1, positions(selection, int(numbers[-1]), None, "row"))
    active, others = (session.input_of(only_rows(dataset, np.flatnonzero(rows))) for rows in (~aside, aside))
    return replace(active, unlisted=everything.unlisted), replace(others, unlisted=everything.unlisted)


def _check_before_fitting(session: Session, opened: Input, settings: Settings) -> None:
    options, (rows, columns), dataset = session.options, opened.source.shape, opened.dataset
    count = min(rows, columns) if settings.choice is None else settings.choice.fixed or 1
    for path, height in ((options.scores, rows), (options.loadings, columns), (options.output, max(rows, columns))):
        if path:
            check_capacity(path, height, count, session.job.budget)
    if options.color and options.color not in (dataset.feature_names or ()):
        dataset.label_column(options.color)
