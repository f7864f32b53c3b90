"""An importance sample of the models, for a predictive whose enumeration would take long.

Terms enter independently, on shifted lattices. Unless terms are strongly correlated, that is close
to their weights, and the error is about that of merging similar models.
"""

import math

import numpy as np
lazy from scipy.special import ndtri

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.selection.problem import SelectionProblem
from minimaxsym.selection.scoring import ListScorer, choose_scorer
from minimaxsym.selection.search import TopModels
from minimaxsym.selection.weights import WeightedModels
lazy from minimaxsym.posterior.integrators.lattice import SHIFT_COUNT, compute_normal_points

TOLERANCE = 1e-3  # on any probability; above it, the models are enumerated

_MAX_ENUMERATED_TERMS, _MAX_ENUMERATED_PAIRS = 20, 2**23  # pairs of a model and a new row
_PILOT_SIZE, _PILOT_ROUNDS = 2**11, 4
_MIN_PROBABILITY = 0.01  # of each term's rarer state, so that every model can be drawn
_MIN_EFFECTIVE_FRACTION = 0.1
_MIN_ERROR = 5e-5  # since a few shifts can underestimate it


def sample_models(
    problem: SelectionProblem, top_models: TopModels, row_count: int
) -> WeightedModels | None:
    """None if enumeration is quick, or if independent terms are too far from the weights."""
    is_small = problem.term_count <= _MAX_ENUMERATED_TERMS
    if is_small and 2**problem.term_count * row_count <= _MAX_ENUMERATED_PAIRS:
        return None
    scorer, probabilities = choose_scorer(problem.criterion), 0.25 + top_models.masks[0] / 2

    def draw_models(count: int, seed: int) -> tuple[Array, Array, float]:
        """The distinct models, their log weights, and the effective share of the draws."""
        normals = compute_normal_points(count, problem.term_count, seed).T
        bits = 2 ** np.arange(problem.term_count)
        codes, counts = np.unique((normals < ndtri(probabilities)) @ bits, return_counts=True)
        logs = compute_log_ratios(masks := codes[:, None] & bits > 0)
        ratios = np.exp(logs - logs.max())
        fraction = (counts @ ratios) ** 2 / (counts @ ratios**2) / count
        return masks, logs + np.log(counts / count), fraction

    def compute_log_ratios(masks: Array) -> Array:
        nats = scorer.fit_models(masks).scores["nats"] + problem.size_codes[masks.sum(1)]
        return -nats - masks @ np.log(probabilities) - ~masks @ np.log1p(-probabilities)

    for seed in range(_PILOT_ROUNDS):
        masks, logs, fraction = draw_models(_PILOT_SIZE, SHIFT_COUNT + seed)
        inclusion = np.exp(logs - log_sum_exp(logs)) @ masks
        probabilities = inclusion.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    uncertain_count = int(np.sum(inclusion < 1 - 1e-6))
    if is_small and 2**uncertain_count * row_count <= _MAX_ENUMERATED_PAIRS:
        return None
    # One of the best models that the draws would rarely reach is a mode that they miss.
    log_excess = compute_log_ratios(top_models.masks).max() - log_sum_exp(logs)
    if fraction < _MIN_EFFECTIVE_FRACTION or log_excess > math.log(100):
        return None
    count = 2**14 if row_count <= 16 else 2**13
    draws = [draw_models(count, seed) for seed in range(SHIFT_COUNT)]
    log_weights = [logs - log_sum_exp(logs) - math.log(SHIFT_COUNT) for _, logs, _ in draws]
    return WeightedModels(
        [masks for masks, _, _ in draws], log_weights, ListScorer, True, _MIN_ERROR
    )
