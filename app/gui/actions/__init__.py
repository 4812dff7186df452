"""Declarative action specifications, and the callbacks that implement them."""
