"""The public functions: the only layer that recognises an input's type and puts labels back on results."""
