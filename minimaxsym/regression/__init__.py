"""Minimax prediction in linear regression (section IV of the paper)."""

from minimaxsym.regression.fit import Regression, regress

__all__ = ["Regression", "regress"]
