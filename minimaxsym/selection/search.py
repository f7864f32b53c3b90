"""Branch and bound over the subsets of terms, in time slices that can be interrupted."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.selection.problem import SCORE, SelectionProblem
from minimaxsym.selection.scoring import ArrayScorer, BlockScorer, is_small_problem, list_masks
from minimaxsym.terminal import report_progress
lazy from minimaxsym.selection import kernels

_TIME_SLICE = 0.05  # seconds between checks of the time limit and of Ctrl-C


@dataclass(frozen=True)
class TopModels:
    """The best models found, best first. A row of `masks` marks a model's candidate terms."""

    masks: Array
    scores: Array  # of `SCORE`; the code length includes L(γ)
    is_proved: bool
    gap: float  # nats by which an unvisited model might beat the first


class BranchAndBound:
    """The state of a depth-first search for the `top` best models."""

    def __init__(self, problem: SelectionProblem, top: int) -> None:
        self.problem, self.coefficients = problem, problem.criterion.coefficients
        self.depth = np.zeros(1, np.int64)  # an array, so that Ctrl-C cannot lose an update
        term_count, column_count = problem.term_count, problem.offsets[-1]
        self.nodes = np.zeros(term_count + 2, kernels.NODE)
        self.free = np.zeros((term_count + 1, column_count), kernels.FREE_COLUMN)
        self.inverses = np.empty((term_count + 1, column_count, column_count))
        self.buffers = np.empty((2 * term_count + 1, *problem.criterion.factors.shape))
        self.scores = np.zeros(min(top, 2**term_count), SCORE)
        self.masks = np.zeros((len(self.scores), term_count), bool)
        self.scores["nats"] = np.inf
        self.scores[0] = BlockScorer(problem.criterion).fit_models(self.masks[0]).scores[0]
        self.scores["nats"][0] += problem.size_codes[0]
        if term_count:
            self._initialize_root()

    def _initialize_root(self) -> None:
        """Set up the root node, in which every candidate is free."""
        problem, empty_model = self.problem, self.scores[0]
        self.buffers[1] = factors = problem.criterion.factors
        column_count, r_factor, initial = len(factors) - 1, factors[:, :, 0], factors[:, :-1, 1:]
        self.inverses[0] = inverse = np.linalg.inv(r_factor[:-1, :-1])
        free = self.free[0]
        free["term"] = np.repeat(np.arange(problem.term_count), np.diff(problem.offsets))
        free["position"], free["slope"] = np.arange(column_count), inverse @ r_factor[:-1, -1]
        free["variance"] = variance = (inverse**2).sum(axis=1)
        free["initial_rss"] = np.einsum("ijk,ijk->j", initial, initial) / initial.shape[2]
        free["residual_product"] = r_factor[:, -1] @ r_factor[:, :-1]
        # The slopes' covariance is at most its diagonal times their correlations' top eigenvalue.
        unit_rows = inverse / np.sqrt(variance)[:, None]
        free["curvature"] = 1 / (variance * np.linalg.eigvalsh(unit_rows @ unit_rows.T)[-1])
        root = self.nodes[0]
        root["free_count"] = root["y_column"] = column_count
        root["free_term_count"], root["buffer"] = problem.term_count, 1
        root["min_rss"], root["max_rss"] = r_factor[-1, -1] ** 2, empty_model["rss"]
        for field in ("initial_rss", "log_initial_rss"):
            root[field] = empty_model[field]
        root["rounding_error"] = 1e-15 * math.sqrt(variance.sum())

    def visit_nodes(self, step_count: int) -> None:
        state, top = (self.nodes, self.free, self.inverses, self.buffers), (self.scores, self.masks)
        size_codes = self.problem.size_codes
        kernels.visit_nodes(state, self.depth, self.coefficients, size_codes, top, step_count)

    def compute_gap(self) -> float:
        """By how many nats an unvisited model might beat the best so far."""
        arguments = self.coefficients, self.problem.size_codes, np.empty((3, len(self.buffers[0])))
        bounds = (
            kernels.compute_lower_bound(self.nodes, self.free, depth, *arguments)
            for depth in range(self.depth[0] + 1)
        )
        return max(0.0, self.scores["nats"].min() - min(bounds, default=math.inf))

    def get_top_models(self) -> TopModels:
        order = np.argsort(self.scores["nats"], kind="stable")
        order = order[np.isfinite(self.scores["nats"][order])]
        is_proved = bool(self.depth[0] < 0)
        return TopModels(self.masks[order], self.scores[order], is_proved, self.compute_gap())


def search_models(problem: SelectionProblem, top: int, time_limit: float | None) -> TopModels:
    """The best models; after Ctrl-C or `time_limit` seconds, the best so far."""
    if is_small_problem(problem.criterion):
        masks = list_masks(problem.term_count)
        scores = ArrayScorer(problem.criterion).fit_models(masks[0]).scores
        scores["nats"] += problem.size_codes[masks.sum(axis=1)]
        order = np.argsort(scores["nats"], kind="stable")[:top]
        return TopModels(masks[order], scores[order], True, 0.0)
    step_count = 2 * problem.term_count + 1
    with report_progress() as show:
        if not getattr(kernels.visit_nodes, "signatures", True):
            show("Preparing the search. After installing, it is compiled once.")
        search = BranchAndBound(problem, top)
        search.visit_nodes(step_count)  # one descent, so that any time limit gives a usable model
    start = now = time.monotonic()
    with suppress(KeyboardInterrupt), report_progress() as show:
        while search.depth[0] >= 0 and now - start < (time_limit or math.inf):
            search.visit_nodes(step_count)
            previous, now = now, time.monotonic()
            if now - previous < _TIME_SLICE / 4:
                step_count *= 4
            else:
                best, gap = np.array([search.scores["nats"].min(), search.compute_gap()]) / np.log(
                    2
                )
                show(f"{now - start:.0f} s: best {best:.2f} bits, gap {gap:.2f}. Ctrl-C stops.")
    return search.get_top_models()
