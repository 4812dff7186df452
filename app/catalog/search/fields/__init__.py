"""The search fields and `is:` states. `registry.py` lists them all."""
