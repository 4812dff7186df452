"""Read-only use cases: listings, previews and searches."""
