"""Fits in which a constant of the family has a prior, and is integrated out."""
