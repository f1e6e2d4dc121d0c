"""From files: whole processes on CSV and .mat, data larger than the budget, and MATLAB's pca."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.io
import sklearn.decomposition
import workloads
from sklearn.preprocessing import StandardScaler
from timing import alternate, describe_machine, duration, header, megabytes, process, row, variance_error
from workloads import Workload

import pcakit

IMPORTS = "import sys, pandas, sklearn.decomposition"
SCRIPT = f"{IMPORTS}; print(sklearn.decomposition.PCA(10).fit(pandas.read_csv(sys.argv[1])).explained_variance_)"
LOADING = "import sys, numpy, sklearn.decomposition as d; d.PCA(50).fit(numpy.load(sys.argv[1]))"
BUDGET = "500MB"


def compare(title, ours, theirs, rounds=5):
    seconds, _ = alternate({"ours": ours, "theirs": theirs}, rounds)
    row(title, duration(seconds["ours"]), duration(seconds["theirs"]), f"{seconds['theirs'] / seconds['ours']:.2f}×")


def as_table(data):
    return pa.table({f"v{i}": column for i, column in enumerate(data.T)})


def everyday(folder):
    header("Everyday files", "job", "pcakit", "the other", "ratio")
    command = partial(process, "-m", "pcakit")
    pyarrow.csv.write_csv(
        as_table(workloads.make(Workload(300_000, 50, "float64", 10)).round(6)), csv := folder / "x.csv"
    )
    compare(
        "300,000 × 50 CSV, whole process; pandas and scikit-learn",
        partial(command, csv, "-k", 10),
        partial(process, "-c", SCRIPT, csv),
    )
    iris = Path(__file__).parents[1] / "examples/iris.csv"
    compare("iris.csv, whole process; that script's imports", partial(command, iris), partial(process, "-c", IMPORTS))

    np.save(images := folder / "images.npy", workloads.make("images"))
    compare(
        "images from .npy, k = 50, whole process; scikit-learn",
        partial(process, "-c", "import sys, numpy, pcakit; pcakit.fit(numpy.load(sys.argv[1]), 50)", images),
        partial(process, "-c", LOADING, images),
    )

    traces = workloads.make("traces90")
    traces[:, 100] = 0.1
    (mat := folder / "实验 数据" / "traces.mat").parent.mkdir()
    scipy.io.savemat(mat, {"traces": traces})

    def by_hand(k, scale):
        data = scipy.io.loadmat(mat)["traces"]
        return sklearn.decomposition.PCA(k).fit(StandardScaler().fit_transform(data) if scale else data)

    for title, k, scale in (("scaled, 90%", 0.9, True), ("600 components", 600, False)):
        compare(
            f"1,000 × 6,000 .mat, {title}; loadmat and scikit-learn",
            partial(pcakit.fit, mat, k, scale=scale),
            partial(by_hand, k, scale),
        )
    compare(
        "matlab.pca on 1,000 × 6,000; thin numpy.linalg.svd",
        partial(pcakit.matlab.pca, traces),
        lambda: np.linalg.svd(traces - traces.mean(axis=0), full_matrices=False),
    )


def streamed(title, path, data, folder):
    arguments = path, "-k", 20, "--memory", BUDGET, "--scores", folder / "scores.npy", "--json"
    seconds, peak, output = process("-m", "pcakit", *arguments)
    found = json.loads(output)
    error = variance_error(np.array(found["explained_variance"]), pcakit.fit(data, 20).explained_variance)
    row(
        title,
        megabytes(path.stat().st_size),
        duration(seconds),
        megabytes(peak),
        f"{found['solver']}, {found['passes']}",
        f"{error:.0e}",
    )


def large(folder):
    header(
        f"Fitted and scored with --memory {BUDGET}",
        "file",
        "size",
        "process",
        "peak resident",
        "solver, passes",
        "against the fit in memory",
    )
    wide = workloads.make(Workload(1000, 500_000, "float32", 20))
    np.save(folder / "x.npy", wide)
    streamed("1,000 × 500,000 float32 .npy", folder / "x.npy", wide, folder)
    del wide
    table = workloads.make(Workload(2_000_000, 100, "float64", 20)).round(5)
    for suffix, write in (("parquet", pyarrow.parquet.write_table), ("csv", pyarrow.csv.write_csv)):
        for rows in (200_000, 2_000_000):
            write(as_table(table[:rows]), path := folder / f"x.{suffix}")
            streamed(f"{rows:,} × 100 .{suffix}", path, table[:rows], folder)
    del table
    traces, path = workloads.make(Workload(2_000_000, 1000, "int8", 20)), folder / "x.npy"
    for rows in (200_000, 2_000_000):
        np.save(path, traces[:rows])
        streamed(f"{rows:,} × 1,000 int8 .npy", path, traces[:rows], folder)

    fits = {
        "from the file": lambda: pcakit.fit(path, 20, memory=BUDGET).explained_variance,
        "in memory": lambda: pcakit.fit(traces, 20).explained_variance,
    }
    seconds, variances = alternate(fits, 1)
    header("The fit alone, on the 2 GB int8 file", "fit", "time", "over the first", "against the fit in memory")
    for name, time in seconds.items():
        row(
            name,
            duration(time),
            f"{time / seconds['from the file']:.2f}×",
            f"{variance_error(variances[name], variances['in memory']):.0e}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="the files larger than the budget; needs 8 GB of disk")
    describe_machine()
    with tempfile.TemporaryDirectory() as scratch:
        (large if parser.parse_args().large else everyday)(Path(scratch))
