"""Writing tags and descriptive values to XMP."""
