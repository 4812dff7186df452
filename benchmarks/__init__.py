"""Commands that measure Tagwright. Run one with `python -m benchmarks.NAME`."""
