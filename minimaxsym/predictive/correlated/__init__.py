"""Fits of a series with correlated errors, in closed form."""
