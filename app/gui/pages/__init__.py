"""The pages of the main window, and the widgets that switch between them."""
