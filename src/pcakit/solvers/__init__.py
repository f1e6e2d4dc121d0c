"""Leading eigenpairs of an operator: a file for each solver, the plan that picks one, and the rules for how many."""
