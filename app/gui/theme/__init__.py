"""Colors, the style sheet and icons."""
