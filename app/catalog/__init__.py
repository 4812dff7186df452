"""The SQLite catalog: photos, tags, user decisions and model suggestions."""
