"""Use cases that import tags, export them and write XMP."""
