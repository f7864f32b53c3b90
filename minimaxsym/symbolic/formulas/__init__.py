"""Formulas that follow from a marginal: the posterior, quantiles, moments and the risk's series."""
