"""The search language: a parser from query text to a syntax tree."""
