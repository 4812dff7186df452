"""Use cases that train and evaluate models."""
