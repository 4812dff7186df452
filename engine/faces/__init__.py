"""Finding, matching and grouping faces. Imports no torch; only `detection` imports OpenCV."""
