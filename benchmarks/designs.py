"""Seeded regression problems."""

import numpy as np


def generate_correlated_data(
    row_count: int, term_count: int, effect_count: int, seed: int = 0, effect_size: float = 0.5
):
    """Columns with correlation 0.5, and a response that depends on the first few."""
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(row_count, term_count)) + rng.normal(size=(row_count, 1))) / np.sqrt(2)
    return x, effect_size * x[:, :effect_count].sum(1) + rng.normal(size=row_count)
