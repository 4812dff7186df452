"""The formats that tags are exported in and imported from."""
