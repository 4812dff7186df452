"""The undo journal and its replay."""
