"""Runs use cases off the main thread and delivers their results to the event loop."""
