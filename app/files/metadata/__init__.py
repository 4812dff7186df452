"""Reads descriptive metadata from photo files and sidecars."""
