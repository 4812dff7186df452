"""Read plain words as a query in the strict search language."""
