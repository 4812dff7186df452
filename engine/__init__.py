"""Computes tag scores from photos. Has no dependency on the app, Qt or SQL."""
