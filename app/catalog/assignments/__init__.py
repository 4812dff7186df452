"""The three sources of a photo's tags, and their precedence."""
