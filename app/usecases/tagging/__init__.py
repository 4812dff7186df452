"""Use cases that run the model over the library's photos."""
