"""Lowering of a closed form: its state, density, tails and quantiles."""
