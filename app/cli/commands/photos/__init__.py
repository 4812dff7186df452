"""Commands that scan, tag and find photos."""
