"""The People page: known people, groups of unnamed faces, and the faces of each."""
