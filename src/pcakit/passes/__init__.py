"""Matrices, passes over them, and the centred view that the solvers see."""
