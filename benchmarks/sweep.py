"""The plan's choice against the best of the four solvers, over shapes, counts and rates of decay."""

import itertools
from functools import partial

import numpy as np
from timing import alternate, describe_machine, duration, header, row

import pcakit

SHAPES = [(300, 200), (50_000, 60), (20_000, 600), (2000, 1500), (8000, 2500), (400, 30_000), (2000, 10_000)]
COUNTS = [2, 20, 150, 0.9]
#: The i-th variance is i to the minus this.
DECAYS = [0, 1, 3]


def make(rows, columns, decay, dtype):
    rng, short = np.random.default_rng(0), min(rows, columns)
    data = rng.standard_normal((max(rows, columns), short), np.float32)
    if decay:
        turn = np.linalg.qr(rng.standard_normal((short, short)))[0]
        data = data @ (turn * np.arange(1, short + 1)[:, None] ** (-decay / 2))
    return np.ascontiguousarray((data if rows >= columns else data.T) + 1, dtype)


def main():
    describe_machine()
    header("Where the plan is over 1.25 times the best", "shape", "type", "decay", "k", "plan", "best", "ratio")
    ratios = []
    for (rows, columns), dtype, decay in itertools.product(SHAPES, ("float64", "float32"), DECAYS):
        data = make(rows, columns, decay, dtype)
        for k in (k for k in COUNTS if k <= min(rows, columns)):
            # The product over the long side always costs more than that over the short one. So does the SVD, which
            # is timed where it takes under a minute.
            solvers = ["auto", "covariance" if rows >= columns else "gram", "krylov"] + ["svd"] * (
                min(data.shape) <= 600
            )
            if not decay and k == 0.9 and min(data.shape) > 600:
                solvers.remove("krylov")  # it would have to build nearly the whole space
            fits = {solver: partial(pcakit.fit, data, k, solver=solver) for solver in solvers}
            seconds, models = alternate(fits, 1)
            best = min(solvers[1:], key=seconds.get)
            if seconds["auto"] > 1.25 * seconds[best]:  # one timing can be that far off by chance
                seconds |= alternate({solver: fits[solver] for solver in ("auto", best)}, 5)[0]
            ratios.append(seconds["auto"] / seconds[best])
            if ratios[-1] > 1.25:
                plan = f"{models['auto'].run.solver}, {duration(seconds['auto'])}"
                row(
                    f"{rows:,} × {columns:,}",
                    dtype,
                    decay,
                    k,
                    plan,
                    f"{best}, {duration(seconds[best])}",
                    f"{ratios[-1]:.2f}×",
                )
    over = sum(ratio > 1.5 for ratio in ratios)
    print(f"\n{len(ratios)} cases: median {np.median(ratios):.2f}×, worst {max(ratios):.2f}×, {over} over 1.5×")


if __name__ == "__main__":
    main()
