"""The Qt user interface. It calls use cases, and no other package imports Qt."""
