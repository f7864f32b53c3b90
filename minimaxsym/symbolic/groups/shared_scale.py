"""Vector location with one scale: each location by the line's rules, and then the scale."""

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.symbolic.collection import collect_powers
from minimaxsym.symbolic.conditions import (
    TIED_MESSAGE,
    Condition,
    find_singular_conditions,
    resolve_requirements,
)
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.explanation import build_remaining_step
from minimaxsym.symbolic.groups.coordinates import add_coordinate_index, build_coordinate_family
from minimaxsym.symbolic.groups.vector import VectorContext, build_vector_integral_step
from minimaxsym.symbolic.integrate import IntegratedTerm, Integration, integrate
from minimaxsym.symbolic.likelihood import build_plain_likelihood, separate_location
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.notation import SampleMaximum, Y, i
from minimaxsym.symbolic.piecewise import replace_piecewise
from minimaxsym.symbolic.products import PowerProduct, multiply_out, simplify_product
from minimaxsym.symbolic.statistics import Statistics, Substitution
from minimaxsym.symbolic.steps import Phrase, Step
from minimaxsym.symbols import m, x, y


def build_shared_scale_marginal(family: Family) -> MarginalLikelihood:
    """A statistic of one coordinate is a function of its index; aggregates combine them."""
    context = _SharedScaleContext(family)
    likelihood, statistics, add_index = context.likelihood, context.statistics, context.add_index
    template = context.integrate_scale(context.integrate_location())
    aggregates, integrations = context.aggregates, context.integrations
    is_closed = bool(integrations) and integrations[-1].variable == family.group.scale
    remaining = {} if is_closed else dict(list(likelihood.bounds.items())[len(integrations) :])

    def build_value(update: Substitution, future_factor: sp.Expr = sp.S.One) -> sp.Expr:
        carried = sp.Product(context.evaluate_carrier(Y[i]), (i, 1, m)) * future_factor
        return template.xreplace({**update, context.carrier_product: carried})

    def build_update() -> Substitution:
        point = {x: context.transform(y)}
        pairs = statistics.compute_update().items()
        update = {add_index(s): add_index(value.xreplace(point)) for s, value in pairs}
        for symbol, definition in aggregates.items():
            updated = definition.xreplace(update)
            if isinstance(definition, sp.Sum):
                updated = symbol + sp.Sum(updated.function - definition.function, *updated.limits)
            update[symbol] = updated
        return update

    def build_integral_steps() -> Iterator[Step]:
        text = "At a given scale the coordinates are independent, so each location is integrated "
        yield Step("coordinates", Phrase(text + "alone and the results are multiplied."))
        yield from map(build_vector_integral_step, integrations)
        if remaining:
            yield build_remaining_step(remaining)

    requirements = (r for integration in integrations for r in integration.requirements)
    constraints = [Condition(symbol, TIED_MESSAGE) for symbol in aggregates if symbol.is_positive]
    if is_closed:
        constraints += find_singular_conditions(
            template, [s for s in aggregates if not s.is_positive]
        )
    return context.build_marginal(
        (r for r in requirements if not r.positive.has(*statistics.pooling)),
        build_integral_steps,
        kind="shared-scale",
        form="closed" if is_closed else "integral",
        constraints=constraints,
        value=lambda _: build_value({}),
        parts=(IntegratedTerm(likelihood, tuple(integrations), template, remaining),),
        definitions=lambda _: (
            {add_index(s): add_index(value) for s, value in statistics.definitions.items()}
            | aggregates
        ),
        pooling={add_index(s): add_index(pooled) for s, pooled in statistics.pooling.items()}
        | {s: sp.Symbol(f"{s}_all", **s.assumptions0) for s in aggregates},
        update=lambda _: build_update(),
        ratio=lambda self: self.divide_value(build_value(self.update, context.evaluate_carrier(y))),
        is_ratio_long=not is_closed,
    )


class _SharedScaleContext(VectorContext):
    def __init__(self, family: Family) -> None:
        super().__init__(family)
        line_family = build_coordinate_family(family, "location-scale")
        self.location, self.statistics = line_family.group.location, Statistics(line_family)
        try:
            self.likelihood = separate_location(line_family, self.statistics)
        except NoMatchError:
            self.statistics = Statistics(line_family)
            self.likelihood = build_plain_likelihood(line_family, self.statistics)
        self.notation |= self.statistics.notation
        self.aggregates: Substitution = {}  # sums and maxima over the coordinates
        self.integrations: list[Integration] = []
        # A placeholder for the product of the carrier over the sample.
        parameters = [p for p in line_family.group.parameters if self.likelihood.carrier.has(p)]
        self.carrier_product = sp.Function("_carrier", positive=True)(*parameters, self.coordinate)

    def add_index(self, expr: sp.Basic) -> sp.Basic:
        pooling = self.statistics.pooling
        return add_coordinate_index(expr, [*pooling, *pooling.values()], self.coordinate)

    def evaluate_carrier(self, point: sp.Expr) -> sp.Expr:
        carrier = replace_piecewise(self.likelihood.carrier)
        return self.add_index(carrier.xreplace({x: self.transform(point)}))

    def integrate_location(self) -> sp.Expr:
        """One coordinate's likelihood, integrated over its location."""
        location, likelihood = self.location, self.likelihood
        carried = self.carrier_product if likelihood.carrier != 1 else sp.S.One
        if not carried.has(location):
            with suppress(NoMatchError):
                integrand, bounds = likelihood.value / self.mass**m, likelihood.bounds[location]
                value = self._apply_rules(integrand, VariableChange(location), *bounds)
                return self.add_index(value) * carried
        constant, varying = likelihood.value.as_independent(location, as_Add=False)
        integral = sp.Integral(varying * carried, (location, *likelihood.bounds[location]))
        return self.add_index(constant * integral) / self.mass**m

    def integrate_scale(self, term: sp.Expr) -> sp.Expr:
        """The product of `term` over the coordinates, integrated over the scale."""
        scale, limits = self.group.scale, self.coordinate_limits
        factors, indexed = [self.prior], sp.S.One
        for base, power in PowerProduct(term).items():
            if base == sp.E:
                terms = sp.Add.make_args(multiply_out(power))
                factors.append(sp.exp(sp.Add(*map(self._sum_coordinates, terms))))
            elif (base**power).has(self.coordinate):
                indexed *= base**power
            else:
                factors.append(base ** (power * self.dim))
        integrand = simplify_product(*factors) * (
            1 if indexed == 1 else sp.Product(indexed, limits)
        )
        bound = self.add_index(self.likelihood.bounds[scale][0])
        lower, width = bound.as_independent(self.coordinate)
        lower *= self._create_aggregate(SampleMaximum(width, limits), width, "max") if lower else 1
        if not indexed.has(scale):
            with suppress(NoMatchError):
                value = self._apply_rules(integrand, VariableChange(scale, 1), lower, sp.oo)
                return collect_powers(value)
        constant, varying = integrand.as_independent(scale, as_Add=False)
        return constant * sp.Integral(varying, (scale, lower, sp.oo))

    def _apply_rules(self, integrand: sp.Expr, change: VariableChange, *bounds: sp.Expr) -> sp.Expr:
        integration = integrate(integrand, change, *bounds)
        resolve_requirements(integration.requirements, self.family)
        self.integrations.append(integration)
        return expand_masses(integration.value)

    def _sum_coordinates(self, term: sp.Expr) -> sp.Expr:
        """The sum of `term` over the coordinates, as an aggregate where it is one statistic."""
        if not term.has(self.coordinate):
            return self.dim * term
        factor, varying = term.as_independent(self.coordinate, as_Add=False)
        total = sp.Sum(varying, self.coordinate_limits)
        is_statistic = varying.args == (self.coordinate,)
        return factor * (self._create_aggregate(total, varying, "sum") if is_statistic else total)

    def _create_aggregate(self, definition: sp.Expr, statistic: sp.Expr, suffix: str) -> sp.Symbol:
        latex = rf"{{{self.notation[statistic.name]}}}_{{\mathrm{{{suffix}}}}}"
        sign = next(s for s in ("positive", "nonnegative", "real") if getattr(statistic, f"is_{s}"))
        symbol = self.create_symbol(f"{statistic.name}_{suffix}", latex, **{sign: True})
        self.aggregates[symbol] = definition
        self.notation[f"{symbol}_all"] = f"{latex}^{{(m+n)}}"
        return symbol
