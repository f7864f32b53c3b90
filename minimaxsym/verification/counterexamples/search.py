"""Candidates for a counterexample: from the failed proof, the claim's numbers and a wide grid."""

import itertools
import math
import random
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import sympy as sp

from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.vector_notation import SquaredDistance
from minimaxsym.symbols import m, y
from minimaxsym.verification.counterexamples.discrepancy import (
    VECTOR_FUNCTIONS,
    Counterexample,
    DiscrepancyTest,
    RoundingEvaluator,
)
from minimaxsym.verification.counterexamples.samples import CandidateSample
from minimaxsym.verification.numeric.evaluation import Evaluator, Values
from minimaxsym.verification.numeric.trials import generate_constants, is_valid_density
from minimaxsym.verification.prover.equivalence import Point
from minimaxsym.verification.transformed import get_image_sign

_MAX_WORK, _SAMPLE_COST = 1.2e9, 2e6  # in the evaluator's units; the limit takes a few seconds
_MAX_NUMBERS = 12
_RANDOM_SAMPLES = 150
_GRID = (1e-100, 1e-12, 1e-3, 0.1, 10.0, 1e3, 1e12, 1e100)
_INTEGER_GRID = (1, 2, 3, 4, 5, 8, 21, 10**3, 10**6, 10**12)
_FUTURE_POSITIONS = np.array([0.375, 1.625, -0.625, 0.875, 4, -3, 1e4, -1e4])  # in spreads


class CounterexampleSearch:
    def __init__(self, marginal: MarginalLikelihood, claim: sp.Expr, unproved_points: list[Point]):
        self.marginal, self.family, self.claim = marginal, marginal.family, claim
        self._statistics = self._list_statistics(marginal.density)
        self._has_own_statistics = not self._list_statistics(claim) <= self._statistics
        # Statistics of vectors are floats, so an identity between them holds only roughly.
        is_rounded = isinstance(self.family.group, VectorGroup) and self._has_own_statistics
        self._test = DiscrepancyTest(marginal.density, claim, 1e-4 if is_rounded else 0.0)
        self._evaluate = Evaluator(context=self._test.coarse)
        self._points = [*filter(None, map(self._round_point, unproved_points))]

    def find_counterexample(self) -> Counterexample | None:
        samples = map(self._test_sample, self._generate_samples())
        statistics = map(self._test_statistics, self._generate_statistics())
        for counterexample in itertools.chain(itertools.islice(samples, 3), statistics, samples):
            if counterexample or self._test.work > _MAX_WORK:
                return counterexample
        return None

    def list_sizes(self) -> list[int]:
        """The values of m to test, most promising first."""
        return [*dict.fromkeys([*(int(point[m]) for point in self._points), *self._integers])]

    def _list_statistics(self, formula: sp.Expr) -> set[sp.Expr]:
        symbols = {
            s for s in formula.free_symbols & self.marginal.definitions.keys() if s.is_Symbol
        }
        return symbols | formula.atoms(*VECTOR_FUNCTIONS)

    def _round_point(self, point: Point) -> Point | None:
        """Rational values, and integers where the prover has relaxed an integer to a real."""
        values = {key: float(self._evaluate(value, {})) for key, value in point.items()}
        if not all(map(math.isfinite, values.values())):
            return None
        return {k: sp.Rational(repr(round(v) if k.is_integer else v)) for k, v in values.items()}

    @cached_property
    def _numbers(self) -> list[float]:
        """The magnitudes of the numbers in the claim, first those that are not in q*."""
        nodes = {
            node for node in sp.preorder_traversal(self.claim) if getattr(node, "is_number", False)
        }
        ordered = sorted(
            nodes, key=lambda v: (self.marginal.density.has(v), sp.default_sort_key(v))
        )
        ordered = [node for node in ordered if not node.has(sp.Integral)]
        magnitudes = dict.fromkeys(abs(float(self._evaluate(node, {}))) for node in ordered)
        return [value for value in magnitudes if 1e-300 < value < 1e300][:_MAX_NUMBERS]

    @cached_property
    def _reals(self) -> list[float]:
        near = [value * factor for factor in (1, 1.001, 0.999) for value in self._numbers]
        magnitudes = dict.fromkeys([*near, *_GRID, *(1 / value for value in self._numbers)])
        return [sign * value for value in magnitudes for sign in (1, -1)]

    @cached_property
    def _integers(self) -> list[int]:
        magnitudes = (round(max(value, 1 / value)) for value in self._numbers)
        near = [value + offset for value in magnitudes for offset in (1, 0, -1, value)]
        return [value for value in dict.fromkeys([*near, *_INTEGER_GRID]) if 1 <= value < 1e100]

    def _list_values(self, symbol: sp.Expr) -> list[sp.Expr]:
        """Values that satisfy the assumptions of `symbol`."""
        integers = [sign * value for value in self._integers for sign in (1, -1)]
        values = (sp.Rational(repr(v)) for v in (integers if symbol.is_integer else self._reals))
        return [
            v for v in values if not (symbol.is_nonpositive if v > 0 else symbol.is_nonnegative)
        ]

    def _choose_default(self) -> CandidateSample | None:
        """A small sample that satisfies the conditions of q*."""
        dim = int(self.family.dim) if self.family.dim.is_Integer else 2
        sign = get_image_sign(self.family) or 1
        layouts = ((sign, sign), (sign, sign / 8), (sign, sign / 256), (-sign, 3 * sign))
        for constants in itertools.islice(generate_constants(self.family), 5):
            for extra_size, layout in itertools.product((1, 9), layouts):
                sample = CandidateSample(self.marginal, constants, 1, dim, *layout).apply_changes(
                    {}
                )
                sample = sample.apply_changes({"size": sample.size + extra_size})
                if sample.is_admissible(self._test.coarse):
                    return sample
        return None

    def _generate_samples(self) -> Iterator[CandidateSample]:
        """The default sample, the prover's, then changes of one argument, then of several."""
        if (default := self._choose_default()) is None:
            return
        yield default
        yield from map(default.match_point, self._points)
        transform = default.family.transform
        ends = [float(end) for end in (transform.lower, transform.upper) if end.is_finite]
        futures = (*self._reals, *(end + offset for end in ends for offset in (-0.4, 0.4)))
        if self.marginal.form == "closed":
            yield default.apply_changes({"futures": futures})
        axes: list[list[dict]] = [
            [{"size": size} for size in self._integers],
            [{"dim": dim} for dim in self._integers if not self.family.dim.is_Integer],
            *([{c: value} for value in self._list_values(c)] for c in default.constants),
            [{"shift": default.shift * v, "spread": default.spread * v} for v in self._reals],
            *([{name: value} for value in self._reals] for name in ("shift", "spread")),
        ]
        for changes in itertools.zip_longest(*axes):
            yield from map(default.apply_changes, filter(None, changes))
        rng = random.Random(0)
        for _ in range(_RANDOM_SAMPLES):
            chosen = (rng.choice(axis) for axis in axes if axis and rng.random() < 0.7)
            merged = {key: value for change in chosen for key, value in change.items()}
            yield default.apply_changes(merged | {"futures": tuple(rng.sample(futures, 6))})

    def _test_sample(self, sample: CandidateSample) -> Counterexample | None:
        self._test.work += _SAMPLE_COST
        if not sample.is_admissible(self._test.coarse):
            return None
        for value in filter(math.isfinite, sample.futures or sample.map_to_y(_FUTURE_POSITIONS)):
            future = (
                value + np.arange(sample.dim) * sample.spread / 16
                if sample.data.ndim > 1
                else value
            )
            values = sample.values | ({} if np.ndim(future) else {y: float(future)})
            sides = self._test.find_discrepancy(partial(sample.create_evaluator, future), values)
            if sides and is_valid_density(self.family, sample.constants):
                others = _name_values({s: v for s, v in sample.values.items() if s != m})
                return sample.describe_data() | others | {"y": np.asarray(future).tolist()} | sides
        return None

    def _generate_statistics(self) -> Iterator[Point]:
        """For a normal in any dimension, samples attain all values of the scalars in q*."""
        has_reductions = sp.Tuple(self.marginal.density, self.claim).has(sp.Sum, sp.Product)
        distance_count = sum(isinstance(node, SquaredDistance) for node in self._statistics)
        is_dependent = has_reductions or distance_count > 1 or self._has_own_statistics
        if self.marginal.kind not in ("normal", "regression") or is_dependent:
            return
        scalars = sorted(self._statistics, key=sp.default_sort_key)
        scalars += [y] if self.marginal.kind == "regression" else []
        default = {m: sp.S.One, **dict.fromkeys(self.family.dim.free_symbols, sp.Integer(2))}
        default |= next(generate_constants(self.family), {})
        default |= {scalar: sp.Rational(k + 3, 4) for k, scalar in enumerate(scalars)}
        for change in (*self._points, *({s: v} for s in default for v in self._list_values(s))):
            point = {s: change.get(s, value) for s, value in default.items()}
            yield point | {m: max(point[m], sp.S(self.marginal.min_observations).subs(point))}

    def _test_statistics(self, point: Point) -> Counterexample | None:
        evaluate = Evaluator(context=self._test.coarse)
        is_valid = all(evaluate(c, point) == 1 for c in self.marginal.conditions)
        if not is_valid or any(s.is_positive and value <= 0 for s, value in point.items()):
            return None
        sides = self._test.find_discrepancy(
            lambda context: RoundingEvaluator(context=context), point
        )
        return sides and _name_values(point) | sides


def _name_values(values: Values) -> Counterexample:
    return {str(s): int(value) if s.is_integer else float(value) for s, value in values.items()}
