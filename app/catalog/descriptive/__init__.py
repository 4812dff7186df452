"""Descriptive metadata: dates, ratings, flags, labels, titles, captions, cameras and positions."""
