"""Finding the grossly outlying rows, by a method that a quarter of bad rows cannot break.

The search runs on a sample of the rows. It starts from those that are least outlying along many directions (Stahel,
1981; Donoho, 1982), and then a few times fits them and keeps the rows nearest to that fit, as ROBPCA does (Hubert,
Rousseeuw and Vanden Branden, 2005). A row is gross if its T² or Q is many times a cutoff that the others pass.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from pcakit.fitting.held_out import deep_decomposition, held_out
from pcakit.fitting.imputation import filler_of
from pcakit.kernels.host import COLUMNS, DOUBLE, Backend, ratio
from pcakit.passes.blockwise import Treatment
from pcakit.passes.centred import Centred
from pcakit.passes.local import LocalSource
from pcakit.passes.matrix import ArrayMatrix
from pcakit.passes.moments import OutOfRangeError
from pcakit.passes.projection import Residuals
from pcakit.passes.source import Block, Job, Source
from pcakit.solvers.choice import Choice, Share
from pcakit.solvers.rules import Kaiser
from pcakit.solvers.weights import RowWeights
from pcakit.steps.gaps import FillGaps
from pcakit.steps.scaling import Scaling

#: Fewer rows than this do not show what is usual.
_LEAST_ROWS = 8
#: The sample has so many entries, within these numbers of rows.
_SAMPLE_ENTRIES, _SAMPLE_ROWS = 200_000, (400, 1000)
#: The share of the sample that is always fitted. A group that is larger than the rest of it is no outlier.
_CORE = 0.7
_PAIRS, _PRINCIPAL_DIRECTIONS = 250, 20
#: Rows within this many times a cutoff are fitted, and rows beyond that many are gross.
_NEAR, _GROSS = 2, 9
#: The standard deviation of normal values, in median absolute deviations.
_NORMAL_MAD = 1.4826


class _Start(NamedTuple):
    #: p: the columns' medians, and the factors that scale and weigh them, from their robust spreads.
    medians: np.ndarray
    factors: np.ndarray
    #: p: in a column that mostly holds one value, as counts and indicators do, any other is rare but not gross. This
    #: is the squared size of such a step; 0 for other columns that vary, and NaN for constant ones.
    steps: np.ndarray
    #: For each row of the sample.
    outlyingness: np.ndarray


def gross_rows(
    source: Source, treatment: Treatment, weights: np.ndarray | None, choice: Choice | None, seed: int, gappy: bool
) -> np.ndarray:
    """Their rising positions. Weights only say which rows take part, and `gappy` whether NaN marks gaps."""
    random, (rows, columns) = np.random.default_rng(seed), source.shape
    taking_part = np.arange(rows) if weights is None else np.flatnonzero(weights)
    if len(taking_part) < _LEAST_ROWS:
        return taking_part[:0]
    row_bytes = max(columns * source.backend.density, 1) * (source.dtype.itemsize + 4 * source.backend.sparse)
    size = min(len(taking_part), int(np.clip(_SAMPLE_ENTRIES // columns, *_SAMPLE_ROWS)))
    size = max(int(source.job.budget.cap(size * row_bytes, 0.2) / row_bytes), min(size, 3 * _LEAST_ROWS))
    source.job.budget.require(2 * size * row_bytes, "The search for outlying rows")
    sampled = np.sort(random.choice(taking_part, size, replace=False))
    sample = LocalSource(ArrayMatrix(source.rows_at(sampled)), Job(source.job.budget))

    with sample.turn(), np.errstate(over="ignore"):
        # T² over all the components has no units. It would also make much of every rare value and near dependence.
        of_all = choice is None or (choice.fixed or 0) >= min(len(taking_part) - 1, columns)
        rule = choice if choice and not of_all and (choice.fixed is not None or isinstance(choice, Share)) else Kaiser()
        start = _start(
            sample,
            treatment._replace(scale=treatment.scale == "range" or treatment.scale or of_all, ranges=None),
            random,
        )
        treatment = Treatment(treatment.center, False, start.factors**2)
        step = np.median(start.steps[~np.isnan(start.steps)]) if start.factors @ (start.steps >= 0) else 0.0
        excess, filler, everyone = start.outlyingness, FillGaps.of_means(start.medians), np.arange(size)
        for round_number in range(5 if gappy else 3):
            near = excess <= max(np.quantile(excess, _CORE, method="higher"), _NEAR * (round_number > 0))
            filled = filler.applied(sample, by_columns=columns > size) if gappy else sample
            operator = Centred(filled, treatment, RowWeights.of(near.astype(float), size))
            most = int(near.sum()) // 3
            found = deep_decomposition(operator, min(rule.fixed or most, most), seed)
            totals, rank = found.solution.operator.totals, int(np.count_nonzero(found.values))
            count = max(min(rule.count(found.values[:rank], totals), most, rank - 1), 0)
            t2, q, *_ = held_out(found, count, everyone)
            if not np.isfinite(t2 + q).all():
                raise OutOfRangeError("The squares of the values overflow.")
            variances = found.values[:count] / totals.weights.divisor
            rounding = max(
                1e-20, 100 * float(np.finfo(source.stored if source.stored.kind == "f" else DOUBLE).eps) ** 2
            )
            cutoffs = (
                (found.axes[:count] ** 2 @ np.nan_to_num(start.steps) / variances).max(initial=_cutoff(t2)),
                max(_cutoff(q), step, rounding * totals.trace / totals.weights.divisor),
            )
            excess, judged_with = _excess(t2, q, cutoffs), filler
            if gappy and rank:
                filler = filler_of(found, count)

    if size == len(taking_part):
        return sampled[excess > _GROSS]
    known = found.solution.operator
    assert isinstance(known, Centred)
    source = judged_with.applied(source) if gappy else source
    with source.turn():
        t2, q, _ = Residuals(source, Scaling.fit(known).centring, found.axes[:count]).distances(source, variances)
    all_excess = _excess(t2, q, cutoffs)
    all_excess[sampled] = excess
    return taking_part[all_excess[taking_part] > _GROSS]


def _cutoff(statistic: np.ndarray) -> float:
    """About its 97.5% point, from the median and MAD of its cube root, which is nearly normal (Wilson and Hilferty)."""
    roots, cutoff = np.cbrt(statistic), np.inf
    for _ in range(2):  # the second time without the rows that would inflate both
        usual = roots[roots <= np.cbrt(_GROSS / 2) * cutoff]
        median = np.median(usual)
        # The MAD of few rows is often far too small.
        cutoff = median + 1.96 * (1 + 20 / len(usual)) * _NORMAL_MAD * np.median(np.abs(usual - median))
    return float(cutoff) ** 3


def _excess(t2: np.ndarray, q: np.ndarray, cutoffs: tuple[float, float]) -> np.ndarray:
    if not np.isfinite(q).all():
        raise OutOfRangeError("The data hold NaN or infinity.")
    return np.maximum(ratio(t2, np.array(cutoffs[0])), ratio(q, np.array(cutoffs[1])))


def _start(sample: Source, treatment: Treatment, random: np.random.Generator) -> _Start:
    rows = sample.shape[0]
    sweep = sample.plain_sweep(COLUMNS, densifies=True)._replace(result_bytes=8 * rows**2, flops=rows)
    gram, by_columns, parts = sample.fold(sweep, partial(_columns, sample.backend, treatment), _merged)
    medians, factors, steps = np.concatenate(parts, axis=1)
    if not np.isfinite(gram).all():
        raise OutOfRangeError("The data hold infinity.")

    # A direction is a mixture of rows, so the Gram matrix gives every row's projection on it. Beside the directions
    # through pairs of rows there are the leading axes of the rows cut to length 1, which a tight group would be along.
    first, second = random.integers(rows, size=(2, _PAIRS))
    inverse = ratio(1, np.sqrt(gram.diagonal()))
    cosines, mixtures = (
        gram * inverse * inverse[:, None],
        random.standard_normal((rows, min(_PRINCIPAL_DIRECTIONS, rows))),
    )
    for _ in range(2):
        mixtures = np.linalg.qr(cosines @ mixtures)[0]
    values, turns = np.linalg.eigh(mixtures.T @ cosines @ mixtures)
    mixtures = (mixtures @ turns)[:, values > 1e-9 * values[-1]] * inverse[:, None]
    families = [by_columns]
    for projections in (gram[first] - gram[second], mixtures.T @ gram):
        deviations, spreads, *_ = _deviations(projections)
        families.append((np.abs(deviations) * ratio(1, spreads)[:, None]).max(axis=0, initial=0))
    outlyingness = np.max([family / (np.median(family) or 1) for family in families], axis=0)
    return _Start(medians, factors, steps, outlyingness)


def _deviations(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each line: its deviations, the median size and the share of those that are not 0, and its median."""
    every, present = np.arange(len(lines)), np.count_nonzero(lines == lines, axis=1)
    medians = np.nan_to_num(np.sort(lines, axis=1)[every, np.maximum(present - 1, 0) // 2])
    deviations = lines - medians[:, None]
    deviations[deviations != deviations] = 0
    moved = np.count_nonzero(deviations, axis=1)
    spreads = np.sort(np.abs(deviations), axis=1)[every, lines.shape[1] - 1 - moved // 2]
    return deviations, spreads, moved / np.maximum(present, 1), medians


_Columns = tuple[np.ndarray, np.ndarray, list[np.ndarray]]


def _columns(backend: Backend, treatment: Treatment, block: Block) -> _Columns:
    """A block's term of the Gram matrix about the medians, each row's most outlying cell, and its part of `_Start`."""
    deviations, spreads, share, medians = _deviations(np.array(backend.dense(block.values).T, float, order="C"))
    weights = None if treatment.weights is None else np.sqrt(treatment.weights[block.columns])
    factors = treatment.factors(np, (_NORMAL_MAD * spreads) ** 2 * share, 1, weights)
    factors = np.ones(len(spreads)) if factors is None else factors
    by_columns = (np.abs(deviations) * ratio(1, spreads)[:, None]).max(axis=0)
    deviations *= factors[:, None]
    steps = np.where(spreads * factors > 0, (spreads * factors) ** 2 * (share <= 0.5), np.nan)
    return deviations.T @ deviations, by_columns, [np.array([medians, factors, steps])]


def _merged(first: _Columns, second: _Columns) -> _Columns:
    return first[0] + second[0], np.maximum(first[1], second[1]), first[2] + second[2]
