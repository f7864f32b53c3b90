"""The classical bound on one unknown parameter when every value is censored on the same side.

No posterior exists. But the likelihood is monotone in the parameter, so the values at which it is
below 1 − level are rejected at that level. For the exponential, σ >= T / −log(1 − level).
"""

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.roots import solve_increasing
from minimaxsym.posterior.line.factors import build_factors
from minimaxsym.posterior.line.family import NumericFamily
from minimaxsym.posterior.line.likelihood import SampleLikelihood
from minimaxsym.posterior.nodes import Nodes


def has_monotone_likelihood(family: NumericFamily, observations: Observations) -> bool:
    if observations.bounds is None or observations.shape or family.log_prior_ratio:
        return False
    if family.has_location == family.has_scale or len(family.bases) > 1:
        return False
    if not (observations.right_censored.all() or observations.left_censored.all()):
        return False
    x = _get_limits(family.transform.transform_bounds(observations.bounds))
    is_positive, is_negative = family.base.lower >= 0, family.base.upper <= 0
    is_inside = (
        family.has_location or (is_positive and all(x >= 0)) or (is_negative and all(x <= 0))
    )
    return bool(is_inside and (len(x) if family.has_location else x.any()))


def find_least_favourable_node(
    family: NumericFamily, observations: Observations, level: float
) -> Nodes:
    """The parameter at which these data have the probability 1 − level."""
    assert observations.bounds is not None
    bounds = family.transform.transform_bounds(observations.bounds)
    likelihood = SampleLikelihood(
        family.base, build_factors(family.base, bounds[0], bounds[1], observations.weights)
    )
    x, sign = _get_limits(bounds), 1 if np.isinf(bounds[1]).all() else -1
    pivot = x.max() if sign > 0 else x.min()

    def build_nodes(t: Array) -> Nodes:
        """With rising t, the likelihood falls."""
        if family.has_location:
            z = family.base.quartiles[1] + sign * family.base.peak_width * np.sinh(t)
            return Nodes.from_pivot(pivot + 0 * t, z, 0 * t)
        log_rate = np.log(np.abs(family.base.quartiles[1] / np.abs(x).max()))
        return Nodes.from_pivot(0 * t, 0 * t, log_rate + sign * np.sign(x.sum()) * t)

    def compute_residual(t: Array, _: Array) -> Array:
        return np.log(np.abs(likelihood(build_nodes(t)) / np.log1p(-level)))

    node = build_nodes(solve_increasing(compute_residual, np.zeros(1), -600, 600, tolerance=1e-13))
    return node.map_fields(np.atleast_1d)


def _get_limits(bounds: Array) -> Array:
    return bounds[np.isfinite(bounds)]
