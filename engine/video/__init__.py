"""Reads videos with PyAV, which only the decoder processes import."""
