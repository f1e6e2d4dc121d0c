"""Fits and transforms of the workloads, beside scikit-learn and, with --peers, the other fast PCAs."""

import argparse
import logging
import statistics
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse
import sklearn.decomposition
import threadpoolctl
import workloads
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import alternate, describe_machine, duration, header, megabytes, peak_allocated, row, variance_error

import pcakit

TARGETS = {"tiny": 1, "traces90": 7, "traces600": 8, "tall": 2, "images": 1.1, "square": 4}
TARGETS |= {"embeddings95": 5, "wide": 4, "scope": 2, "sparse": 3}


def with_scaler(estimator, workload):
    return make_pipeline(StandardScaler(), estimator) if workload.scale else estimator


def variances_of(fitted, workload):
    """StandardScaler divides by n, not n − 1. That is a convention, so it is not counted as an error."""
    if not workload.scale:
        return fitted.explained_variance_
    return fitted[-1].explained_variance_ * (workload.rows - 1) / workload.rows


def peers(data, workload, count):
    """The other ways to fit, each giving its variances. A solver that would take minutes is left out."""
    k, (rows, columns), sparse = workload.n_components, data.shape, scipy.sparse.issparse(data)

    def estimator(kind, **options):
        return lambda: variances_of(with_scaler(kind(k, **options), workload).fit(data), workload)

    solvers = ["covariance_eigh"] * (columns <= 4000) + ["full"] * (
        not sparse and rows * columns * min(data.shape) < 3e10
    )
    solvers += ["arpack"] * (isinstance(k, int) and k <= 50)
    found = {f"scikit-learn {solver}": estimator(sklearn.decomposition.PCA, svd_solver=solver) for solver in solvers}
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

    found["intelex"] = estimator(sklearnex.decomposition.PCA)
    return found | ({"faiss": with_faiss} if min(rows, columns) <= 1000 else {})


def machine_rates():
    """Operations a second of a large matrix product in each type, and bytes a second read on all cores."""
    squares = {dtype: np.ones((2500, 2500), dtype) for dtype in ("float32", "float64")}
    cores = min(library["num_threads"] for library in threadpoolctl.threadpool_info())
    parts = np.array_split(np.ones(2**27), cores)
    with ThreadPoolExecutor(cores) as pool:
        work = {dtype: lambda a=a: a @ a for dtype, a in squares.items()} | {
            "bytes": lambda: list(pool.map(np.max, parts))
        }
        seconds, _ = alternate(work, 5)
    return {name: (2**30 if name == "bytes" else 2 * 2500**3) / time for name, time in seconds.items()}


def floor(data, model, rates):
    """The larger of the chosen solver's arithmetic at the BLAS rate and its passes' bytes at the memory rate."""
    sparse, short = scipy.sparse.issparse(data), min(data.shape)
    entries, size = (data.nnz, data.data.nbytes + data.indices.nbytes) if sparse else (data.size, data.nbytes)
    rate, count = rates["float64" if data.dtype == np.float64 else "float32"], model.n_components
    if model.run.solver == "krylov":  # the blocks of 16 vectors in float32, and one float64 check where it is needed
        arithmetic = (
            4 * entries * (16 * (model.run.passes - 1 - (not sparse)) / rates["float32"] + (not sparse) * count / rate)
        )
    else:
        eigen = 4 / 3 * short**3 + 2 * short**2 * count if len(model.spectrum) > count else 0
        arithmetic = (entries * short + eigen + 2 * entries * count * (model.run.solver == "gram")) / rate
    return max(arithmetic, size * model.run.passes / rates["bytes"])


def measure(name, rates, options):
    workload, data = workloads.WORKLOADS[name], workloads.make(name)
    ours = pcakit.PCA(workload.n_components, scale=workload.scale)
    theirs = with_scaler(sklearn.decomposition.PCA(workload.n_components), workload)
    model, one = ours.fit(data).model_, data[:1]
    exact = workloads.reference(data, model.n_components, workload.scale)[0]
    fits = {
        "pcakit": lambda: ours.fit(data).explained_variance_,
        "default": lambda: variances_of(theirs.fit(data), workload),
    }
    seconds, variances = alternate(fits | (peers(data, workload, len(exact)) if options.peers else {}), options.rounds)
    errors = {contender: variance_error(values, exact) for contender, values in variances.items()}
    uses = {
        "fit_transform": (lambda: ours.fit_transform(data), lambda: theirs.fit_transform(data)),
        "transform": (lambda: ours.transform(data), lambda: theirs.transform(data)),
        "one row": (lambda: model.transform(one), lambda: theirs.transform(one)),
    }
    applied = {use: alternate(dict(enumerate(pair)), options.rounds)[0] for use, pair in uses.items()}
    peaks = [peak_allocated(fit) for fit in fits.values()]
    return {
        "seconds": seconds,
        "errors": errors,
        "applied": applied,
        "peaks": peaks,
        "floor": floor(data, model, rates),
    }


def ratio(result):
    return result["seconds"]["default"] / result["seconds"]["pcakit"]


def chart(results, path):
    from pcakit.plot import style

    figure = style.new_figure()
    ax = style.prepared(figure.add_subplot())
    labels = [f"{name}  {ratio(result):.1f}×" for name, result in results.items()]
    ax.barh(labels, [ratio(result) for result in results.values()], 0.65, color=style.BLUE)
    ax.plot(
        [TARGETS[name] for name in results],
        labels,
        "|",
        color=style.ACCENT,
        markersize=16,
        markeredgewidth=2,
        label="target",
    )
    ax.axvline(1, color=style.INK, linewidth=0.8)
    ax.set(xlabel="Times as fast as scikit-learn's default", ylim=(len(results) - 0.4, -0.6))
    ax.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(workloads.WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--peers", action="store_true", help="needs the extra 'bench'")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", metavar="PNG")
    options = parser.parse_args()
    describe_machine()
    rates = machine_rates()
    print(
        "{float64:.0f} GFLOP/s in float64, {float32:.0f} in float32, {bytes:.0f} GB/s".format(
            **{k: v / 1e9 for k, v in rates.items()}
        )
    )

    results = {}
    header(
        "Fit",
        "workload",
        "pcakit",
        "scikit-learn",
        "ratio",
        "target",
        "our error",
        "its error",
        "over floor",
        "our peak",
        "its peak",
    )
    for name in options.names:
        result = results[name] = measure(name, rates, options)
        seconds, errors = result["seconds"], result["errors"]
        row(
            name,
            *(duration(seconds[who]) for who in ("pcakit", "default")),
            f"{ratio(result):.2f}×",
            f"{TARGETS[name]}×",
            *(f"{errors[who]:.0e}" for who in ("pcakit", "default")),
            f"{seconds['pcakit'] / result['floor']:,.1f}×",
            *map(megabytes, result["peaks"]),
        )
    print(f"\nGeometric mean: {statistics.geometric_mean(map(ratio, results.values())):.2f}×")

    header(
        "Our time, and how many times as fast as scikit-learn that is",
        "workload",
        "fit_transform",
        "transform",
        "one row",
    )
    for name, result in results.items():
        row(name, *(f"{duration(pair[0])}, {pair[1] / pair[0]:.2f}×" for pair in result["applied"].values()))
    if options.peers:
        others = [f"scikit-learn {solver}" for solver in ("full", "covariance_eigh", "arpack")] + ["intelex", "faiss"]
        header("Each peer's time over ours, and its error", "workload", *others)
        for name, result in results.items():
            seconds, errors = result["seconds"], result["errors"]
            row(
                name,
                *(f"{seconds[p] / seconds['pcakit']:.2f}×, {errors[p]:.0e}" if p in seconds else "" for p in others),
            )
    if options.chart:
        chart(results, options.chart)


if __name__ == "__main__":
    main()
