"""Detected faces, the names that the user and files give them, and the matches that follow."""
