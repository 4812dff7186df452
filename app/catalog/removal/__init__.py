"""Removal of photos from the library: its undo step, and the decisions that outlive it."""
