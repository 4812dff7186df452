"""Finding, naming and listing the people in photos."""
