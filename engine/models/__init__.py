"""Model directories: their config, tensors, archives and the built-in registry."""
