"""The CF conventions of NetCDF files: the stored values that stand for gaps, and numbers packed into integers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

#: What NetCDF leaves in cells that were never written. Bytes have none, since all their values may be in use.
_DEFAULT_FILLS = {"i2": -32767, "u2": 65535, "i4": -2147483647, "u4": 4294967295}
_DEFAULT_FILLS |= {"i8": -9223372036854775806, "u8": 18446744073709551614}
_DEFAULT_FLOAT_FILL = 9.969209968386869e36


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
