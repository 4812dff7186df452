"""Commands for settings, backups and diagnostics."""
