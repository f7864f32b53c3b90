"""Predictive distributions for given data."""
