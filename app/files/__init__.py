"""File system access: directory walking, thumbnails, metadata, XMP, import and export formats."""
