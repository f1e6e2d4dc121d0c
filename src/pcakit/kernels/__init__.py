"""Arithmetic on one block: backends (what a block is), kernels (a whole step on it), threads and memory."""
