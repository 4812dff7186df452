"""Reads photo headers and decodes pixels. Imports no torch."""
