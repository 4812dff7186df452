"""Use cases that change decisions and the vocabulary."""
