"""Generated inputs, peer recipes and drivers that the benchmarks share."""
