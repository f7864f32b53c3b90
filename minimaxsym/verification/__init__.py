"""Proofs and numeric checks of a derivation, from its printed formulas."""
