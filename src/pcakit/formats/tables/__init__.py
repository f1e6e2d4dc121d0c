"""Formats whose columns have names and types, and the rules that they share."""
