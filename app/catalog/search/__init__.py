"""Binds a parsed query to the catalog and executes it."""
