"""Downloads and verifies model files from Hugging Face: the only network access. No torch."""
