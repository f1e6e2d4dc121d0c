"""Routines in Python that Numba compiles, for what BLAS cannot do. Only `cache` and `processor` load without Numba."""
