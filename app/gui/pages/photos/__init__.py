"""The Photos page: sidebar, search box, grid and viewer."""
