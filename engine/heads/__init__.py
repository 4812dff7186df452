"""The T-POQ and GATN heads, and the zero-shot classifier that initializes them."""
