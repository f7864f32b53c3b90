"""Arithmetic on numbers that are held as logarithms."""

import numpy as np

from minimaxsym.numerics.arrays import Array


def log_sum_exp(logs: Array) -> Array:
    """log Σ exp over the last axis. SciPy's takes several times as long."""
    maximum = np.nan_to_num(logs.max(axis=-1, initial=-np.inf), neginf=0.0)
    with np.errstate(divide="ignore"):
        return maximum + np.log(np.exp(logs - maximum[..., None]).sum(axis=-1))


def convert_logit_to_log_tail(logit: Array, upper: Array | bool) -> Array:
    """The log of the probability above (`upper`) or below a point with these log odds."""
    signed = logit * np.where(upper, 1.0, -1.0)
    return -np.maximum(signed, 0) - np.log1p(np.exp(-np.abs(signed)))
