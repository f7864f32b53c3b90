"""Find the modes of the posterior over models, so that a sampler can jump between them."""

import itertools
from typing import NamedTuple

import numpy as np
lazy from scipy.special import entr, expit

from minimaxsym.numerics.arrays import Array
from minimaxsym.selection.problem import SelectionProblem
from minimaxsym.selection.scoring import choose_scorer

_NEGLIGIBLE_NATS = 20.0  # a mode this far below the heaviest is dropped
_MAX_BASE_MODES = 4
_MAX_ALTERNATIVES = 6  # sets of terms that can replace one term
_PILOT_SWEEPS = 12


class ModelPosterior:
    """The distribution over models with the weights 2^-(code length). Masks change in place."""

    def __init__(self, problem: SelectionProblem) -> None:
        self._scorer, self._size_codes = choose_scorer(problem.criterion), problem.size_codes

    def compute_nats(self, masks: Array) -> Array:
        return self._scorer.fit_models(masks).scores["nats"] + self._size_codes[masks.sum(axis=1)]

    def sweep_terms(self, masks: Array, thresholds: Array) -> Array:
        """Include each term whose log odds exceed its threshold. Return their probabilities."""
        return expit(self._scorer.sweep_terms(self._size_codes, masks, thresholds))

    def ascend_greedily(self, masks: Array, thresholds: Array | None = None) -> Array:
        """Move towards local maxima. An infinite threshold fixes a term."""
        for _ in range(3):
            probabilities = self.sweep_terms(
                masks, 0.0 * masks if thresholds is None else thresholds
            )
        return probabilities


class PosteriorModes(NamedTuple):
    """Masks and probabilities, with terms on the last axis."""

    starts: Array  # one model for each chain
    means: Array  # the inclusion probabilities near each of those
    swap_terms: Array  # the terms in which two modes differ,
    swap_patterns: Array  # and which of them the first mode has


def find_modes(
    posterior: ModelPosterior, best_mask: Array, chain_count: int, rng: np.random.RandomState
) -> PosteriorModes:
    """Short Gibbs runs from local maxima, and from random models of every size."""
    densities = np.linspace(0, 1, chain_count // 2)[:, None]
    random_models = rng.uniform(size=(len(densities), len(best_mask))) < densities
    maxima, swap_terms, swap_patterns = _find_swaps(
        posterior, np.vstack([best_mask, random_models])
    )
    masks = np.vstack([_choose_distant(maxima, chain_count - len(densities)), random_models])
    means, nats = np.zeros(masks.shape), np.zeros(chain_count)
    for sweep in range(2 * _PILOT_SWEEPS):
        probabilities = posterior.sweep_terms(masks, rng.logistic(size=masks.shape))
        if sweep >= _PILOT_SWEEPS:
            means += probabilities / _PILOT_SWEEPS
            nats += posterior.compute_nats(masks) / _PILOT_SWEEPS
    means = np.clip(means, 1e-3, 1 - 1e-3)
    free_energies = nats - (entr(means) + entr(1 - means)).sum(axis=1)
    kept = np.flatnonzero(free_energies < free_energies.min() + _NEGLIGIBLE_NATS)
    return PosteriorModes(
        masks[np.resize(kept, chain_count)], means[kept], swap_terms, swap_patterns
    )


def _find_swaps(posterior: ModelPosterior, masks: Array) -> tuple[Array, Array, Array]:
    """Local maxima, and the sets of terms that can replace each other in them."""
    probabilities = posterior.ascend_greedily(masks)
    nats = posterior.compute_nats(masks)
    order = np.argsort(nats, kind="stable")[: np.sum(nats < nats.min() + _NEGLIGIBLE_NATS)]
    maxima = [masks[order]]
    swaps: list[Array] = []
    is_explored = np.zeros(masks.shape[1], bool)
    # A further maximum serves as a base if it depends on a term that no swap has reached.
    bases = (i for i in order if not swaps or np.any((probabilities[i] > 0.99) & ~is_explored))
    for index in itertools.islice(bases, _MAX_BASE_MODES):
        base = masks[index]
        for alternatives, differences in _exclude_terms(posterior, base, probabilities[index]):
            maxima.append(alternatives)
            swaps.append(np.stack([differences, differences & base], axis=1))
            is_explored |= base | differences.any(axis=0)
    swap_terms, swap_patterns = np.unique(np.vstack(swaps), axis=0).transpose(1, 0, 2)
    return np.vstack(maxima), swap_terms, swap_patterns


def _exclude_terms(
    posterior: ModelPosterior, base: Array, base_probabilities: Array
) -> list[tuple[Array, Array]]:
    """The maxima without each term of `base`, and the terms in which they differ from it.

    Backward elimination finds replacements that work only together. It starts with the other
    terms of `base` forced in, so that the difference is small.
    """
    max_nats = posterior.compute_nats(base[None])[0] + _NEGLIGIBLE_NATS
    excluded, results = np.diag(base)[base], []
    for _ in range(_MAX_ALTERNATIVES):
        masks, thresholds = ~excluded, np.where(excluded, np.inf, 0.0)
        posterior.sweep_terms(masks, np.where(base & masks, -np.inf, thresholds))
        probabilities = posterior.ascend_greedily(masks, thresholds)
        differences = (masks != base) & (np.abs(probabilities - base_probabilities) > 0.4)
        additions = differences & masks
        found = additions.any(axis=1) & (posterior.compute_nats(masks) < max_nats)
        differences |= excluded & base
        results.append((masks[found], differences[found]))
        excluded[np.arange(len(masks)), np.argmax(additions * probabilities, axis=1)] = True
        excluded = excluded[found]
    return results


def _choose_distant(masks: Array, count: int) -> Array:
    """The first mask, and then each time the one farthest from those chosen."""
    indices, distances = [0], np.full(len(masks), np.inf)
    while len(indices) < count:
        distances = np.minimum(distances, (masks != masks[indices[-1]]).sum(axis=1))
        indices.append(int(np.argmax(distances)))
    return masks[indices]
