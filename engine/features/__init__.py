"""Extracts and caches region features."""
