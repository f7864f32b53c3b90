"""Decide whether a posterior is proper from the integrand's powers at extreme parameters.

Quadrature cannot: an integral that diverges slowly, or far from the mode, appears to converge.
"""

import numpy as np

from minimaxsym.posterior.line.factors import TailFactor
from minimaxsym.posterior.line.model import LineModel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.posterior import ImproperPosteriorError


def require_proper_posterior(model: LineModel) -> None:
    if model.has_location and not (model.log_prior_ratio or model.likelihood.effective_size):
        _require_decay_at_far_locations(model)
    if model.has_scale:
        _require_decay_at_large_scales(model)
        _require_decay_at_small_scales(model)


def _require_decay_at_far_locations(model: LineModel) -> None:
    """Each tail probability decays in one direction only, as a power that is its tail index."""
    tails = [factor for factor in model.likelihood.factors if isinstance(factor, TailFactor)]
    for upper in (False, True):
        count = sum(factor.total_count for factor in tails if factor.upper == upper)
        if not count or count * model.base.tail_indices[upper] <= 1 + 1e-7:
            raise _build_error(
                "location moves outward",
                "the censoring limits "
                + ("bound it too weakly" if count else "bound it in one direction only")
                + "; it needs an uncensored value or an interval",
            )


def _require_decay_at_large_scales(model: LineModel) -> None:
    """Test the growth directly, since a prior may underflow before the quadrature's range ends."""
    size = model.likelihood.effective_size
    if model.log_prior_ratio or size < model.dimension:
        pivot, z = model.estimate[:2] if model.has_location else (0.0, 0.0)
        nodes = Nodes.from_pivot(pivot, np.array(z), np.array([-100.0, -101.0]))
        is_flat = model.has_location and not model.log_prior_ratio
        if is_flat or np.diff(model.compute_log_integrand(nodes))[0] > -1e-7:
            raise _build_error(
                "scale grows",
                f"the number of values that are uncensored or in intervals, {size:g}, is too small",
            )


def _require_decay_at_small_scales(model: LineModel) -> None:
    """Tied values, or bounds that one point satisfies, can make it diverge far below any node."""
    low, high = model.likelihood.required_range
    if model.base.log_concave and low < high:
        return
    points, growth = model.compute_collapse_growth()
    # The locations that matter span about σ, unless a whole range satisfies every bound.
    growth -= model.has_location and low <= high
    if model.log_prior_ratio:
        nodes = Nodes.from_pivot(points, 0 * points, np.array([[200.0], [201.0]]))
        growth += np.diff(model.log_prior_ratio(nodes), axis=0)[0]
    if np.any(growth > -1e-7):
        cause = "too many values are tied for this family"
        if model.size < 2 and low >= high:
            cause = "a single point agrees with every censored and uncensored value"
        raise _build_error(
            "scale tends to 0", f"{cause}; add distinct values, or record more digits"
        )


def _build_error(limit: str, cause: str) -> ImproperPosteriorError:
    return ImproperPosteriorError(
        f"the posterior is improper: the marginal diverges as the {limit}, so no predictive "
        f"exists: {cause}"
    )
