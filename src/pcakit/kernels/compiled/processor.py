"""The processor that routines are compiled for: this one, unless Numba's environment variables name another."""

import os
from functools import cache
from typing import NamedTuple


class Processor(NamedTuple):
    name: str
    #: As LLVM writes them: "+avx2,-avx512f,…".
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}," in f"{self.features},"

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw") else 32 if self.has("avx2") else 16

    @property
    def tile_rows(self) -> int:
        """The rows of 64 bytes that a product adds up in registers, leaving some for its operands."""
        return 8 if self.vector_bytes == 64 else 4

    @property
    def is_fast(self) -> bool:
        """Whether it multiplies pairs of 16-bit integers, and floats, in wide vectors. On others BLAS is used."""
        return self.has("avx2") and self.has("fma")


@cache
def processor() -> Processor:
    import llvmlite.binding as llvm

    name = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name == "generic" else None)
    return Processor(
        name or llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten() if features is None else features
    )
