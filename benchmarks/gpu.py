"""Fits of data that are on the GPU already, beside scikit-learn's array API dispatch and torch.pca_lowrank."""

import argparse
import os
import statistics

os.environ["SCIPY_ARRAY_API"] = "1"  # read when SciPy is imported

import sklearn.decomposition
import torch
from timing import alternate, duration, header, row, variance_error

import pcakit

SHAPES = [
    (20_000_000, 128, torch.float32, 10),
    (2_000_000, 1024, torch.float32, 64),
    (100_000, 16_384, torch.float32, 20),
    (2000, 1_000_000, torch.float32, 10),
    (1_048_576, 4096, torch.int8, 20),
]
BLOCK_ENTRIES = 2**26


def make(rows, columns, dtype, device):
    """The recipe of workloads.py, on the device."""
    torch.manual_seed(0)
    rank = min(rows, columns, 128)
    basis = torch.randn(rank, columns, device=device) * torch.arange(1, rank + 1, device=device)[:, None] ** -0.5
    means, data = 6 * torch.rand(columns, device=device) - 3, torch.empty(rows, columns, dtype=dtype, device=device)
    for part in data.split(max(1, BLOCK_ENTRIES // columns)):
        block = torch.randn(len(part), rank, device=device) @ basis + means + torch.randn(part.shape, device=device)
        part.copy_((10 * block).round().clamp(-128, 127) if dtype == torch.int8 else block)
    return data


def exact_variances(data):
    """By two passes in float64."""
    step = max(1, BLOCK_ENTRIES // min(data.shape))
    if len(data) >= data.shape[1]:
        mean = sum(part.sum(0, dtype=torch.float64) for part in data.split(step)) / len(data)
        parts = (part - mean for part in data.split(step))
    else:
        parts = ((part - part.mean(0, dtype=torch.float64)).T for part in data.split(step, dim=1))
    return torch.linalg.eigvalsh(sum(part.T @ part for part in parts)).flip(0).cpu().numpy() / (len(data) - 1)


def contenders(data, k, exact):
    def with_scikit_learn():
        with sklearn.config_context(array_api_dispatch=True):
            return (
                sklearn.decomposition.PCA(k, power_iteration_normalizer="QR")
                .fit(data)
                .explained_variance_.cpu()
                .numpy()
            )

    def low_rank(**options):
        return lambda: (torch.pca_lowrank(data.float(), **options)[1][:k].double() ** 2 / (len(data) - 1)).cpu().numpy()

    fits = {
        "pcakit": lambda: pcakit.fit(data, k).explained_variance,
        "scikit-learn": with_scikit_learn,
        "pca_lowrank": low_rank(q=k),
    }
    promise = 1e-9 if data.dtype == torch.int8 else 1e-4
    for iterations in (2, 4, 8, 16, 32):
        careful = low_rank(q=min(2 * k, *data.shape), niter=iterations)
        if iterations == 32 or variance_error(careful(), exact) <= promise:
            return fits | {f"pca_lowrank, q = 2k, {iterations} iterations": careful}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shrink", type=int, default=1, help="divide the long side by this, to try the script out")
    options = parser.parse_args()
    on_gpu = options.device != "cpu"
    if on_gpu and not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    header(torch.cuda.get_device_name() if on_gpu else "CPU", "shape", "fit", "time", "over pcakit", "error")
    ratios = []
    for rows, columns, dtype, k in SHAPES:
        rows, columns = (rows // options.shrink, columns) if rows > columns else (rows, columns // options.shrink)
        data = make(rows, columns, dtype, options.device)
        exact, fits = exact_variances(data), {}
        for name, fit in contenders(data, k, exact).items():
            try:
                fit()
                fits[name] = fit
            except torch.OutOfMemoryError:
                row(f"{rows:,} × {columns:,}", name, "out of memory", "", "")
        seconds, variances = alternate(fits, 3, torch.cuda.synchronize if on_gpu else lambda: None)
        for name, time in seconds.items():
            error = variance_error(variances[name], exact)
            row(f"{rows:,} × {columns:,}", name, duration(time), f"{time / seconds['pcakit']:.2f}×", f"{error:.0e}")
        ratios += [seconds["scikit-learn"] / seconds["pcakit"]] if "scikit-learn" in seconds else []
        del data, fits
    print(f"\nGeometric mean over scikit-learn, on {len(ratios)} shapes: {statistics.geometric_mean(ratios):.2f}×")


if __name__ == "__main__":
    main()
