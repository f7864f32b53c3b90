"""Programs that hold a whole predictive, for export and for the Numba and mpmath back ends."""
