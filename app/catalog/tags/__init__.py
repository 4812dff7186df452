"""The tag tree: storage, name resolution and mutations."""
