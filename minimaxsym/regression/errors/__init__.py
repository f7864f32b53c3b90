"""Regression by numerical integration: from a least-squares fit to `posterior.regression`."""
