"""The base density as numeric functions."""
