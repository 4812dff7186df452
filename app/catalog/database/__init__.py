"""SQLite connections, catalog initialization, bulk statements and backups."""
