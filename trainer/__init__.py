"""Trains models from labeled photos. Independent of the app, Qt and SQL."""
