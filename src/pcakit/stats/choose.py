"""`pcakit.choose`: what each rule says about the number of components, since they disagree."""

from typing import Any

import numpy as np

from pcakit.errors import ConvergenceError, DataError
from pcakit.fitting.fit import fit, opened_for_fit
from pcakit.inputs.adapter import Data
from pcakit.passes.census import take_census
from pcakit.solvers.choice import Choice, Share
from pcakit.solvers.operator import Totals
from pcakit.solvers.rules import rules

SHARES = (0.8, 0.9, 0.95, 0.99)
MEANINGS = {f"{share:.0%}": "of the variance" for share in SHARES} | {
    "kaiser": "variances above an average column's",
    "parallel": "variances above those of independent columns (Horn)",
    "gavish-donoho": "singular values that stand out from even noise",
    "mle": "the rank of greatest evidence (Minka); needs no fewer rows than columns",
}


class Counts(dict[str, int | None]):
    """The number of components for each rule; None for one that cannot serve these data."""

    def __repr__(self) -> str:
        return "\n".join(f"{rule:<15}{'n/a' if count is None else count:>6}" for rule, count in self.items())


class _EveryRule(Choice):
    """Asks for all the variances, and notes what each rule makes of them."""

    whole_spectrum = True

    def __init__(self, seed: int) -> None:
        self.choices: dict[str, Choice] = {f"{share:.0%}": Share(share) for share in SHARES} | rules(seed)
        self.counts = Counts()

    def count(self, values: np.ndarray, totals: Totals) -> int:
        for name, choice in self.choices.items():
            try:
                choice.check((totals.weights.rows, len(totals.squares)))
                self.counts[name] = max(1, min(choice.count(values, totals), len(values)))
            except DataError:
                self.counts[name] = None
        return 1 if totals.scaled else self.counts["parallel"] or 1

    def confirmed(self, values: np.ndarray, axes: np.ndarray, totals: Totals) -> int:
        if self.counts["parallel"] and not totals.scaled:
            self.counts["parallel"] = max(1, self.choices["parallel"].confirmed(values, axes, totals))
        return 1


def choose(data: Data, **options: Any) -> Counts:
    """How many components each share of variance and each rule keeps. The options are those of `fit`.

    It takes one fit, unless gaps are filled. The filling then depends on the count, so each rule gets a fit of its own.
    """
    every, missing = _EveryRule(options.get("seed", 0)), options.get("missing")
    data, options = opened_for_fit(data, options)
    fit(data, every, **(options | {"missing": "mean"} if missing == "impute" else options))  # type: ignore[arg-type]
    if missing in ("mean", "impute") and take_census(data.source).first_gap:
        for name, choice in every.choices.items():
            if every.counts[name] and (missing == "impute" or choice.assumes_even_noise):
                try:
                    every.counts[name] = fit(data, name, **options).n_components
                except ConvergenceError:
                    every.counts[name] = None
    return every.counts
