"""Trains a backbone and a head on pixels."""
