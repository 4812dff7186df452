"""Commands that edit, import and export tags."""
