"""Fits and transforms of the large workloads, beside scikit-learn and, with --peers, the other fast PCAs."""

import argparse
import logging
import statistics
import warnings
from functools import partial

import numpy as np
import scipy.sparse
import sklearn.decomposition
import workloads
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import (
    alternate,
    describe_machine,
    duration,
    header,
    keeps_promise,
    megabytes,
    peak_allocated,
    row,
    variance_error,
)

import pcakit

OURS, DEFAULT = "pcakit", "scikit-learn"
USES = ("fit_transform", "transform", "one row")


def ours(workload):
    return pcakit.PCA(workload.n_components, scale=workload.scale)


def theirs(workload, kind=sklearn.decomposition.PCA, **options):
    estimator = kind(workload.n_components, **options)
    return make_pipeline(StandardScaler(), estimator) if workload.scale else estimator


def variances(new, data):
    """Of a fresh estimator. StandardScaler divides by n, not n − 1, which is a convention and not an error."""
    fitted = new().fit(data)
    return (
        fitted[-1].explained_variance_ * (1 - 1 / len(data)) if hasattr(fitted, "steps") else fitted.explained_variance_
    )


def peers(data, workload, count):
    """The other ways to fit, each giving its variances. A solver that would take minutes is left out."""
    k, (rows, columns), sparse = workload.n_components, data.shape, scipy.sparse.issparse(data)
    solvers = {
        "covariance_eigh": columns <= 4000,
        "full": not sparse and rows * columns * min(data.shape) < 3e10,
        "arpack": isinstance(k, int) and k <= 50,
    }
    found = {
        f"scikit-learn {solver}": partial(variances, partial(theirs, workload, svd_solver=solver), data)
        for solver, suits in solvers.items()
        if suits
    }
    if sparse:
        return found
    import faiss
    import sklearnex.decomposition

    logging.getLogger("sklearnex").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "Sklearnex always|Function stable_cumsum")

    def with_faiss():
        values = np.ascontiguousarray(StandardScaler().fit_transform(data) if workload.scale else data, np.float32)
        matrix = faiss.PCAMatrix(columns, count)
        matrix.max_points_per_d = rows
        matrix.train(values)
        sums_of_squares = faiss.vector_to_array(matrix.eigenvalues)[:count]
        return sums_of_squares / (rows - 1 + workload.scale)

    found["intelex"] = partial(variances, partial(theirs, workload, sklearnex.decomposition.PCA), data)
    return found | ({"faiss": with_faiss} if min(rows, columns) <= 1000 else {})


def measure(name, options):
    """Prints the workload's row. Gives our ratios to the default, to the best accurate peer, and in the other uses."""
    workload, data = workloads.WORKLOADS[name], workloads.make(name, options.seed)
    makers = {OURS: partial(ours, workload), DEFAULT: partial(theirs, workload)}
    fitted = {who: new().fit(data) for who, new in makers.items()}
    exact = workloads.reference(data, fitted[OURS].n_components_, workload.scale)[0]
    fits = {who: partial(variances, new, data) for who, new in makers.items()}
    seconds, found = alternate(fits | (peers(data, workload, len(exact)) if options.peers else {}), options.rounds)
    errors = {who: variance_error(values, exact) for who, values in found.items()}
    ratios = {who: time / seconds[OURS] for who, time in seconds.items() if who != OURS}
    best = min((who for who in ratios if keeps_promise(errors[who], data)), key=ratios.get, default=None)
    row(
        name,
        duration(seconds[OURS]),
        f"{ratios[DEFAULT]:.2f}×",
        *(f"{errors[who]:.0e}" for who in makers),
        f"{ratios[best]:.2f}×, {best}" if best else "none",
        *(megabytes(peak_allocated(fit)) for fit in fits.values()),
    )
    uses = (
        {who: lambda new=new: new().fit_transform(data) for who, new in makers.items()},
        *({who: partial(fitted[who].transform, rows) for who in makers} for rows in (data, data[:1])),
    )
    timings = [alternate(pair, options.rounds)[0] for pair in uses]
    return ratios[DEFAULT], ratios.get(best), [timing[DEFAULT] / timing[OURS] for timing in timings]


def chart(ratios, path):
    from pcakit.plot import style

    figure = style.new_figure()
    ax = style.prepared(figure.add_subplot())
    ax.barh([f"{name}  {ratio:.1f}×" for name, ratio in ratios.items()], list(ratios.values()), 0.65, color=style.BLUE)
    ax.axvline(1, color=style.INK, linewidth=0.8)
    ax.set(xlabel="Times as fast as scikit-learn's default", ylim=(len(ratios) - 0.4, -0.6))
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(workloads.WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--peers", action="store_true", help="needs the extra 'bench'")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--chart", metavar="PNG")
    options = parser.parse_args()
    describe_machine()
    columns = "pcakit", "ratio", "our error", "its error", "fastest accurate peer", "our peak", "its peak"
    header("Fit, beside scikit-learn's default", "workload", *columns)
    results = {name: measure(name, options) for name in options.names}
    for place, title in enumerate(("scikit-learn's default", "the fastest accurate peer")):
        if ratios := [result[place] for result in results.values() if result[place]]:
            print(f"\nGeometric mean over {title}: {statistics.geometric_mean(ratios):.2f}× ({len(ratios)} workloads)")
    header("Times as fast as scikit-learn", "workload", *USES)
    for name, result in results.items():
        row(name, *(f"{ratio:.2f}×" for ratio in result[2]))
    if options.chart:
        chart({name: result[0] for name, result in results.items()}, options.chart)


if __name__ == "__main__":
    main()
