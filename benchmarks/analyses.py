"""The statistics in multiples of a plain fit, and preparation and the bootstrap beside the usual scripts."""

import argparse
from functools import partial

import numpy as np
import scipy.signal
import sklearn.decomposition
import workloads
from timing import alternate, describe_machine, duration, header, megabytes, peak_allocated, row, variance_error
from workloads import Workload

import pcakit


def in_fits(seed):
    """Titles, each with the job and the plain fit of the same data."""
    tall, traces = workloads.make(Workload(300_000, 100, "float64", 10), seed), workloads.make("traces90", seed)
    for title, data, options in (("300,000 × 100, k = 10", tall, (10, False)), ("traces90", traces, (0.9, True))):
        plain = partial(pcakit.fit, data, options[0], scale=options[1])
        yield f"limits=True, {title}", partial(plain, limits=True), plain
        yield f"cross_validate, {title}", partial(pcakit.cross_validate, data, 20, scale=options[1]), plain
        yield f"choose, {title}", partial(pcakit.choose, data, scale=options[1]), plain

    whole = tall[:50_000]
    gappy = np.where(np.random.default_rng(seed).random(whole.shape) < 0.1, np.nan, whole)
    title = "missing='impute', 50,000 × 100 with 10% gaps, k = 10"
    yield title, partial(pcakit.fit, gappy, 10, missing="impute"), partial(pcakit.fit, whole, 10)

    stream = workloads.make(Workload(20_000, 768, "float32", 50), seed)

    def in_batches():
        estimator = pcakit.PCA(50)
        for start in range(0, len(stream), 256):
            estimator.partial_fit(stream[start : start + 256])
        return estimator.components_

    yield "partial_fit, 20,000 × 768 float32 in batches of 256, k = 50", in_batches, partial(pcakit.fit, stream, 50)


def squares_of(kind, data):
    return kind(50).fit(data).singular_values_ ** 2


def scripts(seed):
    """Titles, each with our way and the usual one. Both give their variances, where those should agree."""
    spectra = workloads.make(Workload(100_000, 1000, "float64", 10), seed)

    def with_scipy():
        rows = (spectra - spectra.mean(axis=1, keepdims=True)) / spectra.std(axis=1, ddof=1, keepdims=True)
        return sklearn.decomposition.PCA(10).fit(scipy.signal.savgol_filter(rows, 15, 2, 1)).explained_variance_

    title = "snv,savgol:15:2:1 on 100,000 × 1,000; NumPy, SciPy and scikit-learn"
    yield title, lambda: pcakit.fit(spectra, 10, prepare="snv,savgol:15:2:1").explained_variance, with_scipy

    images = workloads.make(Workload(20_000, 784, "float32", 50), seed)
    documents = workloads.make(Workload(20_000, 10_000, "float32", 50, density=0.02), seed)
    for name, data, shape in (
        ("IncrementalPCA", images, "20,000 × 784"),
        ("TruncatedSVD", documents, "20,000 × 10,000"),
    ):
        kinds = (getattr(library, name) for library in (pcakit, sklearn.decomposition))
        yield f"{name}(50) on {shape}; scikit-learn's", *(partial(squares_of, kind, data) for kind in kinds)

    table = workloads.make(Workload(1000, 20, "float64", 3), seed)

    def with_loop():
        draws = np.random.default_rng(0).integers(len(table), size=(1000, len(table)))
        found = [sklearn.decomposition.PCA(3).fit(table[rows]).explained_variance_ratio_ for rows in draws]
        return np.percentile(found, 97.5, axis=0)

    def with_bootstrap():
        return pcakit.bootstrap(pcakit.fit(table, 3), table, draws=1000).explained_variance_ratio.high

    title = "1,000 bootstrap draws of 1,000 × 20; a scikit-learn loop"
    yield title, with_bootstrap, with_loop

    counts = workloads.make(Workload(50_000, 20_000, "float32", 50, density=0.05), seed)
    counts.data = np.rint(np.expm1(counts.data))

    def with_scanpy():
        import anndata
        import scanpy

        cells = anndata.AnnData(scipy.sparse.csr_matrix(counts, copy=True))  # it works in place
        scanpy.pp.normalize_total(cells)
        scanpy.pp.log1p(cells)
        scanpy.pp.highly_variable_genes(cells, n_top_genes=2000)
        scanpy.pp.pca(cells, 50)

    def ours():
        pcakit.PCA(50, prepare="total,log1p,top:2000").fit_transform(counts)  # scanpy gives the scores too

    yield "total,log1p,top:2000 on 50,000 × 20,000 counts, k = 50; scanpy", ours, with_scanpy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="run only the jobs whose title has one of these")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    describe_machine()
    header("In plain fits of the same data", "job", "time", "fits")
    for title, job, plain in in_fits(options.seed):
        if any(word in title for word in options.words):
            seconds, _ = alternate({"job": job, "plain": plain}, 3)
            row(title, duration(seconds["job"]), f"{seconds['job'] / seconds['plain']:.1f}")
    header("Beside a script. scanpy is in the extra 'bench'", "job", "pcakit", "ratio", "our peak", "its peak", "apart")
    for title, *ways in scripts(options.seed):
        if any(word in title for word in options.words):
            seconds, found = alternate(dict(enumerate(ways)), 3)
            peaks = (megabytes(peak_allocated(way)) for way in ways)
            apart = "" if found[0] is None else f"{variance_error(*found.values()):.0e}"
            row(title, duration(seconds[0]), f"{seconds[1] / seconds[0]:.2f}×", *peaks, apart)


if __name__ == "__main__":
    main()
