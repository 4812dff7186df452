"""Where photos were taken: offline geocoding, and the stored place of each photo."""
