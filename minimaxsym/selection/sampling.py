"""Seeded Markov chain Monte Carlo over the models, for when they are too many to enumerate.

An iteration is a Gibbs sweep over the terms, a Gibbs step within the set of models that any chain
has visited, and Metropolis-Hastings jumps between the modes. The chains start in different modes,
so their spread measures the error, slow mixing included.
"""

import math

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.selection.modes import ModelPosterior, find_modes
from minimaxsym.selection.problem import SelectionProblem
from minimaxsym.terminal import report_progress

TOLERANCE = 0.01  # on any probability
MIN_ERROR = 0.002  # for events too rare for the chains to sample
CHAIN_COUNT = 64
MAX_ITERATIONS = 2**14

_BATCH_SIZE = 16  # iterations
_MIN_BATCHES = 8
_SWAPS_PER_ITERATION = 12


def estimate_sampling_error(chain_means: Array, min_error: float = MIN_ERROR) -> float:
    """The largest of four standard errors, with a floor."""
    standard_errors = chain_means.std(axis=0, ddof=1) / math.sqrt(len(chain_means))
    return math.hypot(4 * standard_errors.max(initial=0), min_error)


class ModelArchive:
    """A fixed set of models, as packed masks with their code lengths in nats."""

    def __init__(self, packed_masks: Array, nats: Array) -> None:
        self._keys, index = np.unique(_view_as_keys(packed_masks), return_index=True)
        self._packed_masks, self._nats = packed_masks[index], nats[index]
        self._cumulative_weights = np.cumsum(np.exp(nats.min() - self._nats))

    def resample_members(self, masks: Array, nats: Array, rng: np.random.RandomState) -> None:
        """Replace each model that is in the set by an exact draw from the set."""
        keys = _view_as_keys(np.packbits(masks, axis=-1))
        is_member = self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys
        uniforms = rng.uniform(0, self._cumulative_weights[-1], is_member.sum())
        index = np.searchsorted(self._cumulative_weights, uniforms)
        masks[is_member] = np.unpackbits(self._packed_masks[index], axis=-1, count=masks.shape[1])
        nats[is_member] = self._nats[index]


def _view_as_keys(packed_masks: Array) -> Array:
    return packed_masks.view(f"S{packed_masks.shape[1]}")[:, 0]


class ModelSampler:
    """Parallel chains, which are extended on demand."""

    def __init__(self, problem: SelectionProblem, best_mask: Array) -> None:
        self._posterior, self._term_count = ModelPosterior(problem), problem.term_count
        self._rng = np.random.RandomState(0)  # its stream is fixed across NumPy versions
        self._modes = find_modes(self._posterior, best_mask, CHAIN_COUNT, self._rng)
        self._masks = self._modes.starts.copy()
        self._batch_means: list[Array] = []  # of the conditional probabilities, as (chain, term)
        self._batch_draws: list[Array] = []  # packed masks, as (chain, iteration, byte)
        self._batch_nats: list[Array] = []  # of those draws
        self._archive: ModelArchive | None = None

    def estimate_inclusion(self) -> tuple[Array, float, int]:
        """The Rao-Blackwellized inclusion probabilities, their error, and the iterations used."""
        count = _MIN_BATCHES
        while True:
            means = np.mean(self._batch_means[self._extend_chains(count)], axis=0)
            if (error := estimate_sampling_error(means)) <= TOLERANCE:
                return means.mean(axis=0), error, count * _BATCH_SIZE
            required = count * (error / TOLERANCE) ** 2
            if count >= 8 * _MIN_BATCHES and required * _BATCH_SIZE > MAX_ITERATIONS:
                raise build_convergence_error(error)
            count = math.ceil(np.clip(required, 1.1 * count, 2 * count))

    def draw_models(self, iteration_count: int, draw_count: int) -> Array:
        """Masks, as (chain, draw, term), evenly spaced over that many iterations."""
        draws = np.hstack(self._batch_draws[self._extend_chains(iteration_count // _BATCH_SIZE)])
        indices = np.linspace(0, draws.shape[1] - 1, min(draw_count, draws.shape[1])).astype(int)
        return np.unpackbits(draws[:, indices], axis=-1, count=self._term_count).astype(bool)

    def _extend_chains(self, batch_count: int) -> slice:
        """Run until there are this many batches after the burn-in, and return their range."""
        burn_in = max(2, batch_count // 8)
        with report_progress() as show:
            while (done := len(self._batch_means)) < burn_in + batch_count:
                show(f"Sampling models: {done * _BATCH_SIZE * CHAIN_COUNT:,} sweeps")
                self._run_batch()
        return slice(burn_in, burn_in + batch_count)

    def _run_batch(self) -> None:
        masks, rng, swap_terms = self._masks, self._rng, self._modes.swap_terms
        # Swaps are preferred where the chains have disagreed.
        variances = np.var(self._batch_means[-16:] or [masks], axis=1).mean(axis=0) + 1e-6
        priorities = swap_terms @ variances / swap_terms.sum(axis=1)
        if (count := len(self._batch_means)) >= 4 and count.bit_count() == 1:
            # Rare updates that omit the latest draws keep the bias of adaptation negligible.
            old_draws, old_nats = (
                np.hstack(b[: 3 * count // 4]) for b in (self._batch_draws, self._batch_nats)
            )
            self._archive = ModelArchive(old_draws.reshape(old_nats.size, -1), old_nats.ravel())
        means, draws, draw_nats = np.zeros(masks.shape), [], []
        for _ in range(_BATCH_SIZE):
            probabilities = self._posterior.sweep_terms(masks, rng.logistic(size=masks.shape))
            means += probabilities / _BATCH_SIZE
            draws.append(np.packbits(masks, axis=-1))
            nats = self._posterior.compute_nats(masks)
            draw_nats.append(nats.copy())
            if self._archive:
                self._archive.resample_members(masks, nats, rng)
            self._jump_between_modes(nats)
            keys = rng.exponential(size=len(priorities)) / priorities
            for index in np.argsort(keys)[:_SWAPS_PER_ITERATION]:
                self._swap_terms(nats, swap_terms[index], self._modes.swap_patterns[index])
        self._batch_means.append(means)
        self._batch_draws.append(np.stack(draws, axis=1))
        self._batch_nats.append(np.stack(draw_nats, axis=1))

    def _swap_terms(self, nats: Array, terms: Array, pattern: Array) -> None:
        """Flip the terms where they are near the pattern or its complement: a symmetric move."""
        agreement = (self._masks == pattern)[:, terms].mean(axis=1)
        chains = np.flatnonzero(np.abs(agreement - 0.5) > 0.2)
        self._accept_proposals(nats, chains, self._masks[chains] ^ terms, 0.0)

    def _jump_between_modes(self, nats: Array) -> None:
        """Propose from a mixture of product distributions, one for each mode.

        Each model is attributed to a component, and moved to a random one through shared uniform
        variables, so that terms with the same probability in both keep their state.
        """
        masks, rng, means = self._masks, self._rng, self._modes.means
        log_odds, log_empty = np.log(means / (1 - means)).T, np.log1p(-means).sum(axis=1)
        log_densities = masks @ log_odds + log_empty
        source = means[np.argmax(log_densities + rng.gumbel(size=log_densities.shape), axis=1)]
        uniforms = rng.uniform(np.where(masks, 0, source), np.where(masks, source, 1))
        proposals = uniforms < means[rng.randint(len(means), size=len(masks))]
        log_ratio = log_sum_exp(log_densities) - log_sum_exp(proposals @ log_odds + log_empty)
        self._accept_proposals(nats, np.arange(len(masks)), proposals, log_ratio)

    def _accept_proposals(
        self, nats: Array, chains: Array, proposals: Array, log_hastings_ratio: Array | float
    ) -> None:
        new_nats = self._posterior.compute_nats(proposals)
        log_ratio = nats[chains] - new_nats + log_hastings_ratio
        accepted = log_ratio > -self._rng.exponential(size=len(chains))
        self._masks[chains[accepted]] = proposals[accepted]
        nats[chains[accepted]] = new_nats[accepted]


def build_convergence_error(error: float) -> MinimaxError:
    return MinimaxError(
        f"Sampling cannot weigh the models to {TOLERANCE:g} within {MAX_ITERATIONS} iterations: "
        f"the error is {error:.2g}. Leave out nearly collinear terms, force some in with keep, or "
        "predict from the best model with average=False."
    )
