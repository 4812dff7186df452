"""Trains an adapter on cached features."""
