"""The result of a fit: its parts, applying it to data, and its file."""
