"""The model file: an .npz of plain arrays, with JSON metadata and a format version."""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.api.model import Model, Run
from pcakit.errors import FileError
from pcakit.formats.arrays.npy import load_member
from pcakit.formats.damage import validating as reading
from pcakit.formats.reader import PathLike
from pcakit.formats.writers.output import check_outputs, replacing
from pcakit.kernels.memory import Budget
from pcakit.stats import outliers
from pcakit.stats.gaps import MISSING, Filler

FORMAT_VERSION = 1

#: Each array's shape: k components, p columns, and * for any size.
_ARRAYS = {
    "components": "kp",
    "explained_variance": "k",
    "mean": "p",
    "scale": "p",
    "mean_remainder": "p",
    "column_variance": "p",
    "spectrum": "*",
}
_FILLER_ARRAYS = {"mean": "p", "factors": "p", "axes": "*p"}
_NOT_NEGATIVE = ("explained_variance", "scale", "column_variance", "spectrum", "column_weights", "filler_factors")
_VALUES = {
    "n_samples": int,
    "divisor": float,
    "centered": bool,
    "scaled": bool,
    "whiten": bool,
    "weighted": bool,
    "of_class_means": bool,
    "missing": str,
}


def save(model: Model, path: Path) -> None:
    check_outputs([path], model.sources)
    metadata = {
        "format": "pcakit",
        "format_version": FORMAT_VERSION,
        **{name: getattr(model, name) for name in (*_VALUES, "feature_names", "label_names", "notes")},
        "run": asdict(model.run),
        "limits": model.limits and asdict(model.limits),
    }
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    if model.column_weights is not None:
        arrays["column_weights"] = model.column_weights
    if model.filler is not None:
        arrays |= {f"filler_{name}": getattr(model.filler, name) for name in _FILLER_ARRAYS}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, metadata=np.array(json.dumps(metadata)), **arrays)


def load(path: PathLike) -> Model:
    """Open a file that `Model.save` wrote. It is checked throughout, and nothing in it is unpickled."""
    path, budget = Path(path), Budget()
    with reading(path), path.open("rb") as file:
        if file.read(2) != b"PK" or "metadata.npy" not in (archive := zipfile.ZipFile(file)).namelist():
            raise FileError("It is not a pcakit model. Make one with Model.save or --model.")
        metadata = json.loads(load_member(archive, "metadata.npy", budget).item())
        _require(metadata["format"] == "pcakit" and type(metadata["format_version"]) is int, "format")
        if metadata["format_version"] > FORMAT_VERSION:
            raise FileError(
                f"It was saved by a newer pcakit, in format version {metadata['format_version']}; this one reads up to "
                f"version {FORMAT_VERSION}. Upgrade pcakit."
            )
        _require(metadata["format_version"] >= 1, "format version")
        sizes: dict[str, int] = {}

        def array(name: str, shape: str) -> np.ndarray:
            _require(f"{name}.npy" in archive.namelist(), name)
            values = load_member(archive, f"{name}.npy", budget)
            _require(values.dtype.kind == "f" and values.itemsize in (4, 8) and values.ndim == len(shape), name)
            for letter, size in zip(shape, values.shape, strict=True):
                _require(letter == "*" or sizes.setdefault(letter, size) == size, f"shape of {name}")
            _require(np.isfinite(values).all() and (name not in _NOT_NEGATIVE or (values >= 0).all()), name)
            return values.astype(values.dtype.newbyteorder("="), copy=False)

        fields: dict[str, Any] = {name: array(name, shape) for name, shape in _ARRAYS.items()}
        if "column_weights.npy" in archive.namelist():
            fields["column_weights"] = array("column_weights", "p")
        if metadata["missing"] in ("mean", "impute"):
            fields["filler"] = Filler(*(array(f"filler_{name}", shape) for name, shape in _FILLER_ARRAYS.items()))
        return _validated(fields, metadata)


def _validated(arrays: dict[str, Any], metadata: dict[str, Any]) -> Model:
    for name, kind in _VALUES.items():
        _require(type(metadata[name]) is kind, name)
    names, limits, run = metadata["feature_names"], metadata["limits"], metadata["run"]
    model = Model(
        **arrays,
        **{name: metadata[name] for name in _VALUES},
        feature_names=names and tuple(map(str, names)),
        label_names=tuple(map(str, metadata["label_names"])),
        notes=tuple(map(str, metadata["notes"])),
        run=Run(str(run["solver"]), str(run["reason"]), int(run["passes"]), float(run["residual"])),
        limits=limits and outliers.Limits(limits["method"], tuple(map(float, limits["parameters"]))),
    )
    _require(model.missing in MISSING and 0 < model.divisor < model.n_samples and model.scale.all(), "settings")
    _require(names is None or len(set(names)) == len(names) == model.n_features, "feature_names")
    _require(model.n_features > 0 and np.allclose(np.linalg.norm(model.components, axis=1), 1, atol=1e-3), "components")
    if model.limits:
        count = {outliers.CROSS_VALIDATED: 2, outliers.JACKSON_MUDHOLKAR: 3}.get(model.limits.method)
        parameters = model.limits.parameters
        _require(len(parameters) == count and all(0 <= value < np.inf for value in parameters), "limits")
    return model


def _require(condition: Any, part: str) -> None:
    if not condition:
        raise FileError(f"The model is damaged: its {part} cannot be right. Fit and save it again.")
