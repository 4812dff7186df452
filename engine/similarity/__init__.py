"""Embedding search, perceptual hashes and near-duplicates. Imports no torch."""
