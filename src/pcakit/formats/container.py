"""What a format provides, which of a file's variables is the matrix, and how an array of more axes becomes one."""

import codecs
import math
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from pcakit.errors import DataError, UndecidedError
from pcakit.formats.dataset import Dataset, Labels, note
from pcakit.formats.options import ReadOptions
from pcakit.formats.streams import open_bytes
from pcakit.formats.views import Selected, Transposed
from pcakit.messages import option, printable
from pcakit.passes.matrix import Matrix

#: How deep structs and groups may nest.
MOST_DEPTH = 32
OCTAVE_REMEDY = "In Octave, save it with save -v7."
_LISTED = 20


@dataclass(frozen=True)
class Variable:
    name: str
    shape: tuple[int, ...]
    #: Its type, for people.
    kind: str
    #: Reads it; None if it does not hold real numbers.
    open: Callable[[ReadOptions], Dataset] | None = None
    #: What to do about one that cannot be read.
    remedy: str = ""
    #: Whether the format makes it the one to read.
    default: bool = False
    #: Whether it is a second name for another variable.
    alias: bool = False

    @property
    def is_matrix(self) -> bool:
        return self.open is not None and sum(size > 1 for size in self.shape) >= 2 and 0 not in self.shape

    def __str__(self) -> str:
        shape = " × ".join(f"{size:,}" for size in self.shape)
        return printable(f"{self.name or 'the array'} ({shape}{' ' if shape else ''}{self.kind})")


class Probe:
    """What a format is recognised by."""

    def __init__(self, path: Path) -> None:
        self.path, self.suffix = path, path.suffix.lower()
        with open_bytes(path) as file:
            #: The first bytes, unpacked if they are gzipped.
            self.start = file.read(2**16).removeprefix(codecs.BOM_UTF8)

    @cached_property
    def members(self) -> list[str]:
        """The names in a zip archive."""
        if not self.start.startswith(b"PK\x03\x04"):
            return []
        with zipfile.ZipFile(self.path) as archive:
            return archive.namelist()


@dataclass(frozen=True)
class Format:
    """Each is listed in `reader.formats`. Its module loads its library only when a file needs it."""

    recognises: Callable[[Probe], bool]
    variables: Callable[[Path, ReadOptions], list[Variable]]
    #: Text may be gzipped, and is parsed once, so that the file is not needed afterwards.
    is_text: bool = False


def one_table(read: Callable[[Path, ReadOptions], Dataset]) -> Callable[[Path, ReadOptions], list[Variable]]:
    """The `variables` of a format that holds a single table."""
    return lambda path, _: [Variable("", (), "table", partial(read, path))]


def array_variable(
    name: str,
    shape: Sequence[int],
    dtype: np.dtype,
    stored: Callable[[int, ReadOptions], Matrix],
    column_major: bool = False,
    kind: str | None = None,
) -> Variable:
    """A dense array. `stored(split, options)` is its storage as a row-major matrix, with `split` axes for the rows."""
    shape = tuple(map(int, shape))
    if dtype.kind == "c" or dtype.names == ("real", "imag"):
        return Variable(name, shape, "complex", remedy="Save its real part, its magnitude, or both parts as columns.")
    if dtype.kind not in "biuf":
        return Variable(
            name, shape, "text" if dtype.kind in "SU" else "not numeric", remedy="Save it as plain numbers."
        )

    def open_flat(options: ReadOptions) -> Dataset:
        split, notes = _split(shape, options.flatten)
        if not column_major:
            matrix = stored(split, options)
        else:
            matrix = Transposed(stored(len(shape) - split, options))
            for axis, sizes in enumerate((shape[:split], shape[split:])):
                if sum(size > 1 for size in sizes) > 1:  # pixels go row by row, however they are stored
                    matrix = Selected(matrix, axis, np.arange(math.prod(sizes)).reshape(sizes, order="F").ravel())
        return Dataset(matrix, notes=notes, image_shape=shape[1:] if notes and split == 1 else None)

    return Variable(name, shape, kind or dtype.newbyteorder("=").name, open_flat)


def folded(shape: Sequence[int], split: int) -> tuple[int, int]:
    return math.prod(shape[:split]), math.prod(shape[split:])


def _split(shape: tuple[int, ...], flatten: str | None) -> tuple[int, tuple[str, ...]]:
    """How many leading axes count the rows."""
    long_axes = [axis for axis, size in enumerate(shape) if size != 1]
    if len(shape) <= 2:
        return min(len(shape), 1), ()
    if len(long_axes) <= 2 and flatten is None:
        return (long_axes[0] + 1 if long_axes else 1), ()
    text = " × ".join(map(str, shape))
    if flatten is None:
        raise UndecidedError(
            f"The array is {text}. Say how to flatten it: {option('flatten', 'images')} makes a row of each of the "
            f"{shape[0]:,} along the first axis; {option('flatten', 'cube')} makes a column of each of the "
            f"{shape[-1]:,} along the last."
        )
    if flatten == "images":
        return 1, (f"The {text} array was read as a stack of images, one in each row.",)
    return len(shape) - 1, (f"The {text} array was read as a cube, with one pixel's spectrum in each row.",)


def read_container(variables: Sequence[Variable], options: ReadOptions) -> Dataset:
    """The variable that was named or is the only matrix, with any vectors that were named as its labels."""
    chosen = _choose(variables, options.variable)
    if chosen.open is None:
        raise DataError(f"{chosen} is not a matrix of real numbers. {chosen.remedy}".strip())
    dataset = replace(chosen.open(options), variable=chosen.name or None)
    if options.variable is None and len(variables) > 1:
        why = "is the main one" if chosen.default else "is the only matrix"
        remedy = f"{option('variable')} chooses another"
        said = note(f"Of the {len(variables):,} in the file, {chosen.name} {why}", remedy)
        dataset = replace(dataset, notes=(said, *dataset.notes))
    return dataset


def sibling_labels(variables: Sequence[Variable], dataset: Dataset, options: ReadOptions) -> Labels:
    """The vectors of the same file that were named as labels."""
    columns = {}
    for variable in variables:
        known = (*dataset.labels.names, *(dataset.feature_names or ()))
        if variable.name in options.wanted_labels and variable.name not in known:
            if variable.open is None:
                raise DataError(
                    f"{variable} cannot label the rows. Save the labels as numbers, or as lines of a text file."
                )
            if math.prod(variable.shape) != dataset.shape[0]:
                raise DataError(f"{variable} cannot label {dataset.shape[0]:,} rows: it needs one value for each.")
            columns[variable.name] = np.asarray(variable.open(ReadOptions(budget=options.budget))).ravel()
    return Labels.of(columns)


def _choose(variables: Sequence[Variable], name: str | None) -> Variable:
    if name is not None:
        for spelling in (name, name.strip("/"), name.strip("/").replace("/", ".")):
            if found := [variable for variable in variables if variable.name == spelling]:
                return found[0]
        if [variable.name for variable in variables] == [""]:
            raise DataError(f"It holds one matrix and no variables. Choose columns with {option('columns')} instead.")
        raise DataError(f"There is no variable {name!r}. The file holds {_listed(variables)}.")
    matrices = [variable for variable in variables if variable.is_matrix and not variable.alias]
    candidates = [variable for variable in variables if variable.default] or matrices
    if len(candidates) > 1:
        raise UndecidedError(
            f"It holds several matrices: {_listed(candidates)}. "
            f"Choose one, as in {option('variable', candidates[0].name)}."
        )
    if candidates or len(variables) == 1:
        return (candidates or variables)[0]
    remedies = " ".join(dict.fromkeys(variable.remedy for variable in variables if variable.remedy))
    raise UndecidedError(f"It holds no matrix of real numbers, but {_listed(variables)}. {remedies}".strip())


def _listed(variables: Sequence[Variable]) -> str:
    more = f" and {len(variables) - _LISTED:,} more (see pcakit inspect)" if len(variables) > _LISTED else ""
    return ", ".join(map(str, variables[:_LISTED])) + more or "nothing"
