"""Benchmarks of accuracy and durability."""
