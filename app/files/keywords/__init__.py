"""Keyword fields: extraction from files, interpretation, three-way merge and update."""
