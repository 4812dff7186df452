"""Networks that map pixels to region features, and their downloads."""
