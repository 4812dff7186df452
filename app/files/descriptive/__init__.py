"""Reads the descriptive values of each carrier: XMP, the header, Takeout JSON and the file name."""
