"""What the rankings of models and of families share."""

import numpy as np

from minimaxsym.numerics.arrays import Array

INITIAL_SET_COUNT = 32  # initial sets over which a code length is averaged
CLOSE_BITS = 2.0  # odds of less than four to one


def compute_skewness_sign(values: Array, counts: Array | None = None) -> float:
    """1 or -1, which negating the values reverses unless they are symmetric."""
    centred = values - np.sum(
        values / len(values) if counts is None else values * (counts / counts.sum())
    )
    centred /= np.abs(centred).max() or 1.0
    cubes = centred * centred * (centred if counts is None else centred * counts)
    return -1.0 if cubes.sum() < -1e-6 * np.abs(cubes).sum() else 1.0


def describe_closeness(bits: Array) -> list[str]:
    """A note if the first two of these ascending code lengths are too close to call."""
    count = int(np.sum(bits - bits[0] < CLOSE_BITS))
    return [f"Too close to call: the first {count} are within {CLOSE_BITS:g} bits."] * (count > 1)


def describe_initial_sets(size: int, is_averaged: bool, noun: str) -> str:
    """A note on what the codes are conditioned on."""
    if not is_averaged:
        return f"Bits are given the first {size} {noun}."
    return f"Bits are averaged over {INITIAL_SET_COUNT} choices of the {size} {noun} to start from."
