"""The four solvers, the plan that picks one, and the conventions applied after any of them."""
