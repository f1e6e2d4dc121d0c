"""Everyday calls, drawn at random so that no shape can be tuned to, and five real tables, beside scikit-learn.

Sizes are spread evenly in their logarithm, from a classroom table to a few seconds of scikit-learn's time.
"""

import argparse
import statistics
from functools import partial

import numpy as np
import sklearn.datasets
import sklearn.decomposition
from timing import alternate, describe_machine, duration, header, keeps_promise, row, variance_error

import pcakit

_MOST_ENTRIES, _MOST_WORK = 6e7, 1e11


def draw(seed):
    """A description, the data and `n_components`."""
    rng = np.random.default_rng(seed)
    while True:
        rows, columns = round(10 ** rng.uniform(1.7, 6.3)), round(10 ** rng.uniform(0.6, 4.3))
        side = min(rows, columns)
        k = [None, None, 2, max(2, min(side // 5, 50)), 0.95][rng.integers(5)]
        # All the components cost the usual tools an SVD, which is many times a cross-product.
        work = rows * columns * side * (1 if isinstance(k, int) or (columns <= 1000 and rows >= 10 * columns) else 8)
        if rows * columns <= _MOST_ENTRIES and work <= _MOST_WORK:
            break
    dtype = str(rng.choice(["float64", "float32", "uint8", "int16"], p=[0.5, 0.34, 0.08, 0.08]))
    kind = str(rng.choice(["smooth", "mixed units", "noisy"]))
    values = _values(rng, rows, columns, kind, dtype)
    holder = str(rng.choice(["array", "fortran", "pandas"], p=[0.6, 0.1, 0.3]))
    if holder == "pandas":
        import pandas as pd

        values = pd.DataFrame(values, columns=[f"x{i}" for i in range(columns)])
    elif holder == "fortran":
        values = np.asfortranarray(values)
    return f"{rows} x {columns} {dtype} {kind} {holder} k={k}", values, k


def _values(rng, rows, columns, kind, dtype):
    """Smooth is like spectra, mixed units like a table of measurements, and noisy like embeddings."""
    rank = min(rows, columns, 64)
    decay, noise = {"smooth": (1.5, 0.01), "mixed units": (0.7, 0.5), "noisy": (0.5, 1.0)}[kind]
    basis = rng.standard_normal((rank, columns), "float32") * np.arange(1, rank + 1, dtype="float32")[:, None] ** -decay
    values = rng.standard_normal((rows, columns), "float64" if dtype == "float64" else "float32")
    values *= noise
    values += rng.standard_normal((rows, rank), "float32") @ basis
    if dtype == "uint8":
        return np.clip(np.rint(values * 25 + 110), 0, 255).astype(dtype)
    if dtype == "int16":
        return np.rint(values * 300 + 2000).astype(dtype)
    if kind != "noisy":
        values += rng.uniform(0, 10, columns).astype(values.dtype)
    if kind == "mixed units":
        values *= (10 ** rng.uniform(-1.5, 1.5, columns)).astype(values.dtype)
    return values


def calls(seeds):
    yield from map(draw, seeds)
    for name, k in (("iris", 2), ("wine", None), ("diabetes", 0.95), ("breast_cancer", None), ("digits", 2)):
        yield f"{name} k={k}", getattr(sklearn.datasets, f"load_{name}")().data, k


def fitted(kind, k, data):
    return kind(k).fit(data)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    describe_machine()
    uses = {"fit": [], "transform": [], "inverse_transform": [], "one row": []}
    header("Times as fast as scikit-learn", "call", "pcakit", *uses, "our error", "its error")
    for title, data, k in calls(range(options.first, options.first + options.count)):
        kinds = pcakit.PCA, sklearn.decomposition.PCA
        seconds, estimators = alternate({kind: partial(fitted, kind, k, data) for kind in kinds}, options.rounds)
        scores = estimators[pcakit.PCA].transform(data)
        timings = [seconds]
        for method, given in (("transform", data), ("inverse_transform", scores), ("transform", data[:1])):
            if method == "transform" or len({estimator.n_components_ for estimator in estimators.values()}) == 1:
                work = {kind: partial(getattr(estimators[kind], method), given) for kind in kinds}
                timings.append(alternate(work, options.rounds)[0])
            else:  # a share of the variance gave them different counts
                timings.append(None)
        ratios = [timing and timing[kinds[1]] / timing[kinds[0]] for timing in timings]
        for found, ratio in zip(uses.values(), ratios, strict=True):
            found += [ratio] if ratio else []
        values = np.asarray(data, float)
        exact = np.linalg.svd(values - values.mean(axis=0), compute_uv=False)[: len(values) - 1] ** 2 / (
            len(values) - 1
        )
        errors = [variance_error(estimators[kind].explained_variance_, exact) for kind in kinds]
        verdicts = [f"{error:.0e}{'' if keeps_promise(error, np.asarray(data[:1])) else ' (!)'}" for error in errors]
        row(title, duration(seconds[pcakit.PCA]), *(f"{ratio:.2f}×" if ratio else "" for ratio in ratios), *verdicts)

    header("Over all calls. (!) marks an error outside the promise", "use", "geometric mean", "least", "behind")
    for use, found in uses.items():
        behind = f"{sum(ratio < 1 for ratio in found)} of {len(found)}"
        row(use, f"{statistics.geometric_mean(found):.2f}×", f"{min(found):.2f}×", behind)


if __name__ == "__main__":
    main()
