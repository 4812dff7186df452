"""The virtualized photo grid and its loaders."""
