"""The search box, its filter chips, and the view that Back, Forward and a restart restore."""
