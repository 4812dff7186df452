"""The child process that runs the engine and the trainer, and its client in the app."""
