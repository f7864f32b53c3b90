"""The code length and tail probabilities of each value of a series, given the values before it."""

from typing import NamedTuple

from minimaxsym.numerics.arrays import Array


class Scores(NamedTuple):
    """One entry for each value after the first `min_observations`; NaN while those are tied."""

    bits: Array
    below: Array  # the predictive probability of a value no greater
    above: Array  # and of a greater one
