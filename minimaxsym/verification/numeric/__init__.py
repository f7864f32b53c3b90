"""Numeric checks, with an evaluator and quadrature rules that the engine does not use."""
