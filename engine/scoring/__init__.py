"""Turns region features into calibrated tag scores."""
