"""Images of one size, each of which is a row. They are decoded once."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.errors import DataError
from pcakit.formats.container import Format, Variable, array_variable, folded
from pcakit.formats.damage import reading
from pcakit.formats.dataset import Dataset, Labels
from pcakit.formats.folders import relative_names
from pcakit.formats.options import ReadOptions
from pcakit.formats.raw import Spool
from pcakit.messages import printable

_KINDS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP")
_SIGNATURES = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\x00|MM\x00[*+]|BM(?s:....)\x00{4}|RIFF(?s:....)WEBP"
    rb"|P[2356]\s+(#.*\n\s*)*+\d+\s+\d+\s+(255|1023|4095|65535)\s"
)


def image_variable(paths: Sequence[Path]) -> Variable:
    """Each page of each file, labelled by the file's name and, where there are several, by its folder."""

    def read(options: ReadOptions) -> Dataset:
        spool = Spool(options.budget)
        names: list[Path] = []
        shape, dtype = (0,), np.dtype(bool)
        for done, (path, name) in enumerate(zip(paths, relative_names(paths), strict=True), 1):
            with reading(path):
                for pixels in _pages(path, options):
                    if not names:
                        shape, dtype = pixels.shape, pixels.dtype
                    if (pixels.shape, pixels.dtype) != (shape, dtype):
                        raise DataError(
                            f"It is {_kind(pixels.shape, pixels.dtype)}, but {printable(paths[0])} is "
                            f"{_kind(shape, dtype)}. Give all images one size and one kind of colour."
                        )
                    spool.append(pixels)
                    names.append(name)
            if options.progress:
                options.progress("reading", done / len(paths))
        # One image's pixels may be the rows, with its colours as the columns.
        whole = shape if options.flatten == "cube" and len(names) == 1 else (len(names), *shape)
        stack = array_variable("", whole, dtype, lambda split, _: spool.matrix(folded(whole, split), dtype))
        assert stack.open is not None
        dataset = stack.open(replace(options, flatten=options.flatten or "images"))
        if options.flatten == "cube":
            return dataset
        folders = [name.parent.as_posix() for name in names]
        labels = {"file": [name.as_posix() for name in names]} | ({"folder": folders} if len(set(folders)) > 1 else {})
        return replace(dataset, labels=Labels.of(labels))

    return Variable("", (), "images", read)


IMAGE = Format(lambda probe: bool(_SIGNATURES.match(probe.start)), lambda path, _: [image_variable([path])])


def _pages(path: Path, options: ReadOptions) -> Iterator[np.ndarray]:
    from PIL import Image, ImageOps, ImageSequence

    with Image.open(path, formats=_KINDS) as image:
        # A camera's JPEG may hold previews as further frames.
        pages: Any = [image] if image.format == "MPO" else ImageSequence.Iterator(image)
        for page in pages:
            options.budget.require(8 * page.width * page.height, f"An image of {page.height:,} × {page.width:,}")
            page = ImageOps.exif_transpose(page)
            if page.mode == "P":  # its numbers only point into a palette
                colours = np.array(page.getpalette()).reshape(-1, 3)
                page = page.convert("RGBA").convert("RGB" if np.ptp(colours, axis=1).any() else "L")
            elif not page.mode.startswith(("I", "F")):
                page = page.convert("L" if page.mode in ("1", "L", "LA") else "RGB")
            yield np.asarray(page)


def _kind(shape: Sequence[int], dtype: np.dtype) -> str:
    return f"{shape[0]:,} × {shape[1]:,} in {8 * dtype.itemsize}-bit {'colour' if len(shape) > 2 else 'grey'}"
