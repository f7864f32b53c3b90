"""Numbers from a closed form, by code generated from it."""

from minimaxsym.predictive.closed.form import ClosedForm

__all__ = ["ClosedForm"]
