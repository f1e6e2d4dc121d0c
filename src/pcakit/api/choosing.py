"""`pcakit.choose`: what each rule says about the number of components, since they disagree."""

from typing import Any

import numpy as np

from pcakit.api.fitting import fit
from pcakit.errors import ConvergenceError, DataError
from pcakit.passes.view import CentredView
from pcakit.solvers.goal import Choice, Share
from pcakit.stats.rules import Rule, rules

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
        self.choices: dict[str, Choice] = {f"{share:.0%}": Share(share) for share in SHARES}
        self.choices.update(rules(seed))
        self.counts = Counts()

    def count(self, values: np.ndarray, view: CentredView) -> int:
        for name, choice in self.choices.items():
            try:
                if isinstance(choice, Rule):
                    choice.check((view.weights.count, view.shape[1]))
                self.counts[name] = max(1, min(choice.count(values, view), len(values)))
            except DataError:
                self.counts[name] = None
        return 1


def choose(data: Any, **options: Any) -> Counts:
    """How many components each share of variance and each rule keeps, from one fit. The options are those of `fit`.

    Gaps cannot be imputed before the number is chosen, so for ``missing="impute"`` the columns' means stand in,
    except for ``"mle"``, which would take their errors for signal and so gets a fit of its own.
    """
    every = _EveryRule(options.get("seed", 0))
    imputes = options.get("missing") == "impute"
    fit(data, every, **(options | {"missing": "mean"} if imputes else options))  # type: ignore[arg-type]
    if imputes and every.counts["mle"]:
        try:
            every.counts["mle"] = fit(data, "mle", **options).n_components
        except ConvergenceError:
            every.counts["mle"] = None
    return every.counts
