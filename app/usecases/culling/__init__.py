"""Choosing among similar photos, and discarding the others."""
