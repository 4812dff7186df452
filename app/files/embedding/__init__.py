"""Writes XMP into JPEG, PNG, TIFF and DNG files, and copies their metadata to new sidecars."""
