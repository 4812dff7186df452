"""Commands that train, evaluate and manage models."""
