"""A Dask array on two worker processes, beside dask-ml."""

import dask.array
import dask_ml.decomposition
import distributed
import workloads
from timing import alternate, describe_machine, duration, header, row, variance_error

import pcakit


def main():
    describe_machine()
    header("Two workers of one thread", "workload", "fit", "time", "over pcakit", "error")
    with distributed.Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        for name in ("tall", "images"):
            data, k = workloads.make(name), workloads.WORKLOADS[name].n_components
            exact, step = workloads.reference(data, k)[0], len(data) // 10
            chunks = client.scatter([data[start : start + step] for start in range(0, len(data), step)])
            lazy = dask.array.concatenate(
                [dask.array.from_delayed(c, (step, data.shape[1]), data.dtype) for c in chunks]
            )

            def with_dask_ml(solver, lazy=lazy, k=k):
                return lambda: dask_ml.decomposition.PCA(k, svd_solver=solver).fit(lazy).explained_variance_

            fits = {"pcakit": lambda lazy=lazy, k=k: pcakit.fit(lazy, k).explained_variance}
            seconds, variances = alternate(fits | {f"dask-ml {s}": with_dask_ml(s) for s in ("full", "randomized")}, 3)
            for fit, time in seconds.items():
                row(
                    name,
                    fit,
                    duration(time),
                    f"{time / seconds['pcakit']:.1f}×",
                    f"{variance_error(variances[fit], exact):.0e}",
                )


if __name__ == "__main__":
    main()
