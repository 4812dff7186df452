"""Synchronizes the catalog with the file system, without running a model.

`scope` resolves what to walk, `diff` compares it with the catalog, `move_detection` matches moved
and edited files to photos, and `storage` writes the result. `scanner` runs them in order.
"""
