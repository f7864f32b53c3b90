"""Quadrature, root finding and interpolation, independent of any statistical model."""
