"""Photo and directory rows, and the queries over them."""
