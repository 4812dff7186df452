"""Builds the starter models in `resources/`: `python -m trainer.starter DATA`."""
