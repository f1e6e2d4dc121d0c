"""The CF conventions of NetCDF files: gaps, numbers packed into integers, dates, and which variables are fields."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pcakit.formats.container import Variable
from pcakit.formats.grid import Axis

#: What NetCDF leaves in cells that were never written. Bytes have none, since all their values may be in use.
_DEFAULT_FILLS = {"i2": -32767, "u2": 65535, "i4": -2147483647, "u4": 4294967295}
_DEFAULT_FILLS |= {"i8": -9223372036854775806, "u8": 18446744073709551614}
_DEFAULT_FLOAT_FILL = 9.969209968386869e36
_SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
#: Only from 1600, well after the Julian calendar gave way, and only in UTC.
_SINCE = re.compile(
    r"(day|hour|minute|second)s? since (1[6-9]\d\d|2\d{3})-(1[0-2]|0?[1-9])-(\d\d?)"
    r"(?:[ T](\d\d?):(\d\d?)(?::(\d\d?)(?:\.0*)?)?)? ?(?:Z|UTC|\+00:?00)?"
)


@dataclass(frozen=True)
class Packing:
    """value = stored × scale + offset, or a gap where the stored number is one of `gaps`."""

    gaps: np.ndarray
    scale: float
    offset: float
    #: The type that the stored bits are meant as, and that of the values.
    meant: np.dtype
    dtype: np.dtype

    def unpack(self, stored: np.ndarray) -> np.ndarray:
        values = stored.view(self.meant).astype(self.dtype)
        values[np.isin(stored, self.gaps)] = np.nan
        return values if (self.scale, self.offset) == (1, 0) else values * self.scale + self.offset

    def notes(self) -> tuple[str, ...]:
        gaps = [f"Cells that hold {' or '.join(f'{gap:g}' for gap in self.gaps)} are gaps."] * bool(len(self.gaps))
        packed = f"Its numbers were unpacked: times {self.scale:g}, plus {self.offset:g}."
        return (*gaps, *[packed] * ((self.scale, self.offset) != (1, 0)))


def packing(attributes: Mapping[str, object], stored: np.dtype, is_netcdf: bool) -> Packing | None:
    """What a variable's attributes say of its numbers; None if they are to be taken as they are."""

    def numbers(name: str) -> list[float]:
        values = np.ravel(np.asarray(attributes.get(name, ())))
        return values.tolist() if values.dtype.kind in "iuf" else []

    default = _DEFAULT_FLOAT_FILL if stored.kind == "f" else _DEFAULT_FILLS.get(stored.str[1:])
    fills = numbers("_FillValue") or ([default] if is_netcdf and default else [])
    with np.errstate(all="ignore"):
        gaps = np.unique([np.array(v).astype(stored) for v in (*fills, *numbers("missing_value")) if v == v])
    scale, offset = (*numbers("scale_factor"), 1)[0], (*numbers("add_offset"), 0)[0]
    unsigned = stored.kind == "i" and "true" in str(attributes.get("_Unsigned")).lower()
    plain = (scale, offset) == (1, 0)
    if plain and not len(gaps) and not unsigned:
        return None
    meant = np.dtype(f"u{stored.itemsize}") if unsigned else stored
    return Packing(gaps, scale, offset, meant, stored if plain and stored.kind == "f" else np.dtype(float))


def coordinate_axis(name: str, values: np.ndarray, attributes: Mapping[str, object]) -> Axis:
    """Times such as "days since 1900-01-01" become dates. Those of a model's own calendar stay numbers."""
    since = _SINCE.fullmatch(_text(attributes.get("units")).strip())
    usual = _text(attributes.get("calendar")).lower() in ("", "standard", "gregorian", "proleptic_gregorian")
    if not (since and usual and values.dtype.kind in "iuf" and (np.abs(values) < 1e12).all()):
        return Axis.at(name, values)
    year, month, day, hour, minute, second = (int(part or 0) for part in since.groups()[1:])
    seconds = values.astype(float) * _SECONDS[since[1]] + (day - 1) * 86400 + hour * 3600 + minute * 60 + second
    if (np.abs(seconds - seconds.round()) > 1e-3).any():
        return Axis.at(name, values)
    return Axis.at(name, np.datetime64(f"{year}-{month:02}", "s") + seconds.round().astype("timedelta64[s]"))


def with_main_field(variables: list[Variable], attributes: Iterable[Mapping[str, object]]) -> list[Variable]:
    """The variables of the most axes are the ones to read, less those that others name as their coordinates."""
    roles = ("bounds", "climatology", "coordinates")
    helpers = {name for own in attributes for role in roles for name in _text(own.get(role)).split()}
    fields = {v.name: len(v.shape) for v in variables if v.is_matrix and v.name not in helpers}
    return [replace(v, default=fields.get(v.name, -1) == max(fields.values(), default=0)) for v in variables]


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value if isinstance(value, str) else ""
