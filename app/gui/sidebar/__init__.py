"""The sidebar of the Photos page: searches, directories, places and tags in one tree."""
