"""Child processes and atomic file writes. Imports no torch."""
