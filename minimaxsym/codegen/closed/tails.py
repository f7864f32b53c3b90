"""Lower the cdf and the quantile function, segment by segment."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.closed.standard_tails import StandardTails, select_distribution
from minimaxsym.codegen.closed.state import StateLayout
from minimaxsym.codegen.closed.terms import collect_terms
from minimaxsym.codegen.nodes import Position, branch, call, less, less_equal
from minimaxsym.symbolic.distributions import StandardDistribution, match_distributions
from minimaxsym.symbolic.masses import GaussianMass
from minimaxsym.symbolic.ratio import Piece
from minimaxsym.symbols import m, x

PROBABILITY = nodes.create_variable("p", positive=True)


class Segment(NamedTuple):
    """An interval of x, with its standard distribution if that gives tails without cancellation."""

    endpoints: tuple[sp.Expr, sp.Expr]  # in the statistics
    side: int  # the sign of x, or 0
    distribution: StandardDistribution | None


class TailLowering:
    """The mass on one side of the point. `upward` is in x, not in y."""

    def __init__(self, layout: StateLayout) -> None:
        self.layout, self.stabilizer = layout, layout.stabilizer
        self._lower_value = self.stabilizer.lower_value
        pieces = layout.marginal.pieces
        self.segments = [*self._split_piece(piece, False) for piece in pieces]
        self.is_closed = all(segment.distribution for segment in self.segments)
        if not self.is_closed:
            self.segments = [*self._split_piece(piece, True) for piece in pieces]

    def lower_log_mass(self, upward: bool) -> sp.Expr:
        """The log of the sum over the segments, from the end of the tail to the point."""
        segments = self.segments[:: -1 if upward else 1]
        masses = [self._lower_segment_mass(segment, upward) for segment in segments[:-1]]
        result = sp.S.Zero
        for index, segment in reversed(list(enumerate(segments))):
            terms = [*masses[:index], self._lower_partial_mass(segment, upward)]
            mass = nodes.fold_call("add_logs", terms)
            distance = self._lower_distance(segment.endpoints[not upward], upward)
            result = mass if distance is None else branch(less(0, distance), mass, result)
        distance = self._lower_distance(segments[0].endpoints[upward], upward)
        return result if distance is None else branch(less_equal(0, distance), -sp.oo, result)

    def lower_quantile(self, upward: bool) -> sp.Expr:
        """The y that has mass p on that side, if `is_closed` and the transform has an inverse."""
        inverse, cumulative, cases = self.stabilizer.transform.inverse, sp.S.Zero, []
        assert inverse is not None
        for segment in self.segments[:: -1 if upward else 1]:
            tails = self._get_standard_tails(segment)
            remaining = self._lower_value((PROBABILITY - cumulative) / tails.weight)
            point = tails.invert_tail(call("min", remaining, 1), upward)
            cumulative = self._lower_value(cumulative + tails.weight * tails.coverage)
            cases.append((cumulative, self._lower_value(inverse.xreplace({x: point}))))
        result = cases.pop()[1]
        for cumulative, point in reversed(cases):
            result = nodes.where(less_equal(PROBABILITY, cumulative), point, result)
        return result

    @cached_property
    def step_scale(self) -> sp.Expr:
        """A difference of positions over which the density changes notably."""
        layout, stabilizer, marginal = self.layout, self.stabilizer, self.layout.marginal
        if marginal.family.group.has_scale and not stabilizer.is_logarithmic:
            if marginal.sufficient_statistics.relaxed:  # the data's own spread can be zero
                return self._lower_inverse_height()
            scales = [f.symbol for f in layout.fields if not f.is_observation]
            ranges = [
                layout.values[s.symbol] for s in marginal.sufficient_statistics if s.kind == "range"
            ]
            return [*(scale for scale in scales if scale.is_positive), *ranges][0]
        curvatures = (mass.args[0] for mass in marginal.value.atoms(GaussianMass))
        lengths = [sp.sqrt(m / curvature) for curvature in curvatures if curvature]
        for term in (s.term for s in marginal.sufficient_statistics if s.kind == "total"):
            log_term = stabilizer.lower_log(stabilizer.substitute_observation(term, layout.point))
            lengths.append(1 / abs(collect_terms(log_term)[Position(layout.point)]))
        width = marginal.family.upper - marginal.family.lower
        lengths.append(sp.S.One if stabilizer.is_logarithmic or width.is_infinite else width)
        return self._lower_value(layout.substitute_fields(lengths[0]))

    def _lower_inverse_height(self) -> sp.Expr:
        """1 / the density at the sample's mean, or else at one of its extremes."""
        core, statistics = self.layout.core, self.layout.marginal.sufficient_statistics
        means = [self.layout.values[s.symbol] for s in statistics if s.kind == "mean"]
        offset = self._lower_value(means[0] - Position(core[1])) if means else 0
        return call("exp", -call("compute_log_integrand", core[1], offset, 1, *core))

    def _split_piece(self, piece: Piece, for_quadrature: bool) -> list[Segment]:
        """Positions do not cross zero, so a piece that does may have to be split there."""
        distribution = select_distribution(piece.distributions)
        entire = Segment((piece.lower, piece.upper), piece.side, distribution)
        crosses_zero = distribution and not for_quadrature and not distribution.variable.has(sp.log)
        if crosses_zero or not self.stabilizer.is_two_sided:
            return [entire]
        parts = {-1: (piece.lower, sp.S.Zero), 1: (sp.S.Zero, piece.upper)}
        segments = []
        for side, (low, high) in ({piece.side: entire.endpoints} if piece.side else parts).items():
            if not for_quadrature:
                candidates = match_distributions(
                    piece.density, low, high, side, piece.min_observations
                )
                segments.append(Segment((low, high), side, select_distribution(candidates)))
                continue
            is_half_line = {abs(low), abs(high)} == {0, sp.oo}
            breakpoints = [side * sp.exp(Position(self.layout.core[1]))] if is_half_line else []
            segments += (Segment(pair, side, None) for pair in pairwise([low, *breakpoints, high]))
        return segments

    def _get_standard_tails(self, segment: Segment) -> StandardTails:
        assert segment.distribution
        is_only_segment = len(self.segments) == 1
        return StandardTails(self.layout, segment.distribution, segment.side, is_only_segment)

    def _get_position(self, endpoint: sp.Expr) -> sp.Expr:
        value = self.layout.substitute_fields(endpoint)
        return self.stabilizer.lower_log(value) if self.stabilizer.is_logarithmic else value

    def _is_infinite_position(self, endpoint: sp.Expr) -> bool:
        return bool(endpoint.is_infinite or (self.stabilizer.is_logarithmic and endpoint == 0))

    def _lower_distance(self, endpoint: sp.Expr, upward: bool) -> sp.Expr | None:
        """Positive where the point lies beyond `endpoint`; None if no point can reach it."""
        stabilizer, point = self.stabilizer, self.layout.point
        is_one_sided = stabilizer.is_logarithmic and stabilizer.x_sign
        if endpoint.is_infinite or (endpoint == 0 and is_one_sided):
            return None
        if is_one_sided:
            distance = stabilizer.x_sign * (Position(point) - self._get_position(endpoint))
        else:
            difference = self.layout.substitute_fields(x - endpoint)
            distance = stabilizer.substitute_observation(difference, point)
        return self._lower_value(distance if upward else -distance)

    def _lower_segment_mass(self, segment: Segment, upward: bool) -> sp.Expr:
        if self.is_closed:
            tails = self._get_standard_tails(segment)
            return self._lower_value(self.stabilizer.lower_log(tails.weight * tails.coverage))
        upward ^= self._is_infinite_position(segment.endpoints[not upward])
        start = self._get_position(segment.endpoints[not upward])
        references = (atom.args[0] for atom in collect_terms(start) if atom.func == Position)
        return self._lower_integral(segment, upward, next(references, self.layout.core[1]), start)

    def _lower_partial_mass(self, segment: Segment, upward: bool) -> sp.Expr:
        if self.is_closed:
            return self._get_standard_tails(segment).lower_log_tail(upward)
        return self._lower_integral(segment, upward, self.layout.point, Position(self.layout.point))

    def _lower_integral(
        self, segment: Segment, upward: bool, reference: sp.Expr, start: sp.Expr
    ) -> sp.Expr:
        endpoint, side, length = segment.endpoints[upward], segment.side or 1, sp.oo
        direction = side if upward else -side
        if not self._is_infinite_position(endpoint):
            length = self._lower_value(direction * (self._get_position(endpoint) - start))
        interval = reference, self._lower_value(start - Position(reference)), direction, length
        return call("integrate_density", *interval, self.step_scale, side, *self.layout.core)
