"""Principal component analysis that is right by default, fast, and reads your files.

>>> import pcakit
>>> pcakit.fit([[-1, 1], [-2, -1], [-3, -2], [1, 1], [2, 1], [3, 2]], 1).explained_variance.round(4)
array([7.5413])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pcakit.api.checking import Check, check
from pcakit.api.choosing import choose
from pcakit.api.describing import Description, describe
from pcakit.api.fitting import fit
from pcakit.api.imputing import impute
from pcakit.api.model import Model
from pcakit.api.reading import read
from pcakit.api.rotating import Rotation, rotate
from pcakit.api.storage import load
from pcakit.errors import ConvergenceError, DataError, FileError, MemoryBudgetError, OptionError, PCAError
from pcakit.formats.dataset import Dataset

if TYPE_CHECKING:
    from pcakit import matlab, plot
    from pcakit.estimator import PCA
    from pcakit.page import report

__version__ = "0.1.0"
__all__ = [
    "PCA",
    "Check",
    "ConvergenceError",
    "DataError",
    "Dataset",
    "Description",
    "FileError",
    "MemoryBudgetError",
    "Model",
    "OptionError",
    "PCAError",
    "Rotation",
    "check",
    "choose",
    "describe",
    "fit",
    "impute",
    "load",
    "matlab",
    "plot",
    "read",
    "report",
    "rotate",
]

#: These stand on scikit-learn and matplotlib, which take a second to load.
_LAZY = {"PCA": "estimator", "report": "page"}


def __getattr__(name: str) -> Any:
    if name in ("matlab", "plot"):
        return import_module(f"pcakit.{name}")
    if name in _LAZY:
        globals()[name] = getattr(import_module(f"pcakit.{_LAZY[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module 'pcakit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
