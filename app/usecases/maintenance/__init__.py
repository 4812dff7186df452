"""Use cases for backups, diagnostics, settings and the cache."""
