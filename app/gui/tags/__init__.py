"""The tag panel for the selection, the tag tree, and the dialogs that edit tags."""
