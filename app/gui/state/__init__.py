"""GUI state and layout logic in plain Python. No module here imports Qt."""
