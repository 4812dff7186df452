"""Reads labeled datasets and builds training sets."""
