"""Use cases that manage stored models and backbones."""
