"""What each target supplies, besides arithmetic. `fallbacks` defines those that some lack."""

import math
from collections.abc import Callable
from math import (
    asinh,
    copysign,
    cos,
    erfc,
    exp,
    expm1,
    floor,
    inf,
    lgamma,
    log,
    log1p,
    nan,
    sin,
    sinh,
    sqrt,
)
from math import gamma as tgamma
from statistics import NormalDist

import numpy as np

__all__ = ["copysign", "cos", "erfc", "exp", "expm1", "inf", "lgamma", "log", "log1p", "nan", "sin"]
__all__ += ["asinh", "floor", "sinh", "sqrt", "tgamma"]

type QuadratureRule = tuple[tuple[float, ...], ...]  # each row is a node, then its weights

ndtri = NormalDist().inv_cdf

# Functions of one argument that have the same name in SymPy, Python and C.
UNARY_FUNCTIONS = (
    *("exp", "expm1", "log", "log1p", "sqrt", "erf", "erfc"),
    *("sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh", "atanh"),
)
SCALAR_PRIMITIVES: dict[str, Callable[..., float]] = {
    **{f: getattr(math, f) for f in (*UNARY_FUNCTIONS, "copysign", "isfinite", "lgamma", "pow")},
    **{"abs": abs, "min": min, "max": max, "ndtri": ndtri, "tgamma": tgamma, "floor": floor},
}


def _build_gauss_rule(size: int) -> QuadratureRule:
    """The Gauss-Legendre rule on (0, 1). `leggauss` has relative errors of 6e-14 in its weights."""
    x = np.cos(np.pi * (np.arange(size) + 0.75) / (size + 0.5))
    for _ in range(5):
        previous, value = np.ones(size), x
        for k in range(2, size + 1):
            previous, value = value, ((2 * k - 1) * x * value - (k - 1) * previous) / k
        slope = size * (previous - x * value) / ((1 - x) * (1 + x))
        x = x - value / slope
    weights = 1 / ((1 - x) * (1 + x) * slope**2)
    return tuple(zip(((1 - x) / 2).tolist(), weights.tolist(), strict=True))


def _compute_clenshaw_curtis_weights(order: int) -> np.ndarray:
    """Weights on [0, 1] for the nodes sin²(πj / 2·order)."""
    k = np.arange(1, order // 2 + 1)[:, None]
    terms = np.cos(2 * np.pi * k * np.arange(order + 1) / order) / (4 * k**2 - 1)
    weights = (1 - 2 * terms.sum(0) + terms[-1]) / order
    weights[[0, -1]] /= 2
    return weights


def _build_nested_rule(order: int) -> QuadratureRule:
    """Nodes, their weights, and the weights of the rule on every second node."""
    fine, coarse = _compute_clenshaw_curtis_weights(order), np.zeros(order + 1)
    coarse[::2] = _compute_clenshaw_curtis_weights(order // 2)
    nodes = np.sin(np.pi / 2 * np.arange(order + 1) / order) ** 2
    return tuple(map(tuple, np.column_stack([nodes, fine, coarse]).tolist()))


GAUSS_RULE = _build_gauss_rule(32)
NESTED_RULE = _build_nested_rule(32)
# The same with its ends just inside the panel, where a density may jump or be infinite.
PANEL_RULE = tuple((min(max(node, 1e-9), 1 - 1e-9), *weights) for node, *weights in NESTED_RULE)
QUADRATURE_RULES = {"GAUSS_RULE": GAUSS_RULE, "NESTED_RULE": NESTED_RULE, "PANEL_RULE": PANEL_RULE}
SCALAR_NAMESPACE = {**SCALAR_PRIMITIVES, **QUADRATURE_RULES, "inf": inf, "nan": nan}
