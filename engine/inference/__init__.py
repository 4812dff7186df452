"""The engine's runtime state, devices and operations."""
