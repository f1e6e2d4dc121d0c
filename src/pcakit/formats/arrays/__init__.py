"""Formats that hold arrays of numbers."""
