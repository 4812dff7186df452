"""The Write XMP dialog, and the background writes that keep sidecars in sync."""
