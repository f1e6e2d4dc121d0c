"""Users' files: a module for each format, the rules that all tables share, and the writers."""
