"""One analysis: a fit and all that follows from it, as named tables and notes."""
