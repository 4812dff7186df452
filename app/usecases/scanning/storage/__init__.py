"""Writes scanned files to the catalog, and merges their keywords and descriptive values."""
