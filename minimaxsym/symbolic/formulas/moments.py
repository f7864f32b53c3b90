"""Moments of q*, with the conditions under which they exist.

A future value is a function of the parameters and of Z, which are independent under the posterior.
Its power is a sum of products h(θ) w(Z), so each term is a posterior mean times a mean of Z.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.families.signs import find_kinks, refine_on_interval
from minimaxsym.families.support import Interval
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.symbolic.collection import complete_squares
from minimaxsym.symbolic.conditions import solve_inequality
from minimaxsym.symbolic.exp_polynomial import ExpPolynomial, NoMatchError, VariableChange
from minimaxsym.symbolic.formulas import definition
from minimaxsym.symbolic.formulas.existence import find_posterior_requirements
from minimaxsym.symbolic.formulas.symmetric import SymmetricDistribution, match_symmetric
from minimaxsym.symbolic.groups.coordinates import lift_coordinate
from minimaxsym.symbolic.groups.vector import VectorContext
from minimaxsym.symbolic.haar import compute_prior_density, has_equivariant_prior
from minimaxsym.symbolic.integrate import IntegratedTerm
from minimaxsym.symbolic.likelihood import list_bases, split_support
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.means import Terms, integrate_polynomial
from minimaxsym.symbolic.normalization import list_variable_changes
from minimaxsym.symbolic.notation import Y
from minimaxsym.symbolic.piecewise import replace_piecewise
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbolic.rules.rule import Requirement
from minimaxsym.symbolic.vector_notation import Component, GroupIntegral
from minimaxsym.symbols import m, x, y, z

MAX_ORDER = 20  # of a moment that is expanded by the binomial theorem
_MAX_FACTORED_OPERATIONS = 400
_DIVERGENT = Requirement(sp.S.Zero)


class _Moment(NamedTuple):
    value: sp.Expr
    requirements: tuple[Requirement, ...] = ()


def derive_moment(marginal: MarginalLikelihood, k: sp.Expr) -> sp.Expr:
    """E y**k; for vectors, that of coordinate l. It is infinite or NaN where it does not exist."""
    is_positive = marginal.family.transform.lower.is_extended_nonnegative
    if not (k.is_integer or (is_positive and not marginal.family.group.period)):
        raise MinimaxError(f"k must be an integer, since y can be negative, not {k}")
    if k == 0:
        return sp.S.One
    if marginal.component and marginal.lift_formula:
        return _lift_moment(marginal, derive_moment(marginal.component, k), k)
    moment = _compute_moment(marginal, k)
    return _build_cases(marginal, [moment], _get_divergent_value(marginal, k))


def derive_variance(marginal: MarginalLikelihood) -> sp.Expr:
    """It is infinite where the second moment is, and NaN where the mean is NaN."""
    if marginal.component and marginal.lift_formula:
        return _lift_moment(marginal, derive_variance(marginal.component), sp.Integer(2))
    # Integrals are measured from a value of the sample, so that their difference does not cancel.
    family = marginal.family
    is_shifted = marginal.kind == "line" and marginal.form != "closed" and family.group.has_location
    origin = Y[1] if is_shifted and family.transform.is_identity else sp.S.Zero
    first, second = (_compute_moment(marginal, sp.Integer(k), origin) for k in (1, 2))
    value = _simplify_moment(marginal, second.value - first.value**2)
    cases = [_Moment(value, first.requirements + second.requirements), first._replace(value=sp.oo)]
    return _build_cases(marginal, cases, abs(_get_divergent_value(marginal, sp.S.One)))


def _lift_moment(marginal: MarginalLikelihood, moment: sp.Expr, k: sp.Expr) -> sp.Expr:
    """A moment of the component: for coordinate l, or for values of either sign."""
    if marginal.kind == "coordinates":
        return lift_coordinate(marginal, moment)
    assert marginal.lift_formula
    sign = marginal.lift_formula(y) / y
    return (1 if k.is_even else sign if k.is_odd else sign**k) * marginal.lift_formula(moment)


def _get_divergent_value(marginal: MarginalLikelihood, k: sp.Expr) -> sp.Expr:
    transform = marginal.family.transform
    if k.is_even or transform.lower.is_extended_nonnegative:
        return sp.oo
    if transform.upper.is_extended_nonpositive:
        return (-1) ** k * sp.oo
    is_bounded = transform.lower.is_finite or transform.upper.is_finite
    if k.is_positive and is_bounded:
        return sp.oo if transform.lower.is_finite else (-1) ** k * sp.oo
    return sp.nan


def _build_cases(
    marginal: MarginalLikelihood, cases: Iterable[_Moment], otherwise: sp.Expr
) -> sp.Expr:
    branches = []
    for value, requirements in cases:
        positives = _reduce_requirements(marginal, (r.positive for r in requirements))
        if not positives:
            otherwise = value
            break
        if not any(positive.is_nonpositive for positive in positives) and value != otherwise:
            branches.append((value, sp.And(*map(solve_inequality, positives))))
    return sp.Piecewise(*branches, (otherwise, True), evaluate=False) if branches else otherwise


def _reduce_requirements(
    marginal: MarginalLikelihood, positives: Iterable[sp.Expr]
) -> list[sp.Expr]:
    """Those that neither the marginal's conditions nor each other imply."""
    family = marginal.family
    excess = {m: marginal.min_observations + sp.Dummy(nonnegative=True)}
    known = [condition.positive for condition in marginal.constraints]
    candidates = []
    for positive in positives:
        if positive.is_positive or sp.expand(positive.xreplace(excess)).is_positive:
            continue
        factors = sp.Mul.make_args(sp.factor_terms(sp.together(positive)))
        positive = sp.Mul(*(factor for factor in factors if not factor.is_positive))
        slope = positive.diff(m)
        positive = sp.expand(positive / slope) if slope.is_positive else positive
        if not positive.has(*family.group.parameters):
            candidates.append(positive)
    candidates = list(dict.fromkeys(candidates))

    def is_implied(positive: sp.Expr) -> bool:
        others = (*known, *(other for other in candidates if other != positive))
        return any(sp.expand(positive - other).is_nonnegative for other in others)

    return [positive for positive in candidates if not is_implied(positive)]


def _compute_moment(
    marginal: MarginalLikelihood, k: sp.Expr, origin: sp.Expr = sp.S.Zero
) -> _Moment:
    if marginal.kind == "shrinkage":
        raise MinimaxError("no rule gives the moments of q* under a shrinkage prior as formulas")
    if (inverse := marginal.family.transform.inverse) is not None:
        with suppress(NoMatchError):
            if symmetric := match_symmetric(marginal):
                moment = _average_symmetric(symmetric, inverse, k)
            elif marginal.kind == "line":
                moment = _average_over_posterior(marginal, inverse, k, origin)
            else:
                raise NoMatchError
            sufficient = (r.positive for r in moment.requirements if not r.is_necessary)
            if not _reduce_requirements(marginal, sufficient):
                return moment._replace(value=_simplify_moment(marginal, moment.value))
    return _Moment(_integrate_density(marginal, k, origin))


def _integrate_density(marginal: MarginalLikelihood, k: sp.Expr, origin: sp.Expr) -> sp.Expr:
    """The moment's definition. On a circle it runs over the turn on which the cdf is defined."""
    family, group = marginal.family, marginal.family.group
    variable, ends = definition.create_variable(family, "tsw"), family.transform
    density = marginal.density.xreplace({y: variable})
    if isinstance(group, VectorGroup) and not group.is_regression:
        vector = sp.MatrixSymbol(variable.name, family.dim, 1)
        power = Component(vector, VectorContext(family).coordinate) ** k
        return GroupIntegral(power * density.xreplace({variable: vector}), (vector, -sp.oo, sp.oo))
    if group.period:
        limits = (variable, family.lower, family.lower + group.period)
        return sp.Integral(variable**k * density, limits)
    return sp.Integral((variable - origin) ** k * density, (variable, ends.lower, ends.upper))


def _expand_power(value: sp.Expr, k: sp.Expr) -> tuple[sp.Expr, ...]:
    """The terms of value**k, with exponentials and powers of products split into factors."""
    if value.is_Add and not (k.is_Integer and 0 < k <= MAX_ORDER):
        raise NoMatchError
    power = sp.exp(k * value.exp) if isinstance(value, sp.exp) else value**k
    return sp.Add.make_args(sp.expand(power))


def _expand_function(change: VariableChange, function: sp.Expr) -> ExpPolynomial:
    """The normal form, without the limit on the degree that suits a density's exponent."""
    if change.side or not function.is_polynomial(change.variable):
        return change.expand(function)
    terms = sp.Poly(function, change.variable).terms()
    return ExpPolynomial({(power, sp.S.Zero): c for (power,), c in terms})


def _average_symmetric(symmetric: SymmetricDistribution, inverse: sp.Expr, k: sp.Expr) -> _Moment:
    (center, scale, degrees), terms, requirements = symmetric, [], []
    if inverse == x and not (k.is_Integer and 0 < k <= MAX_ORDER):
        raise NoMatchError
    polynomial = _expand_function(VariableChange(x), sp.Add(*_expand_power(inverse, k)))
    for (power, rate), coefficient in polynomial.items():
        if rate == 0:
            requirements += [] if degrees == sp.oo else [Requirement(degrees - power)]
            standard = sp.S.One  # the moment of T of order j
            for j in range(0, power + 1, 2):
                binomial = sp.binomial(power, j) * center ** (power - j)
                terms.append(coefficient * binomial * simplify_product(scale**j, standard))
                standard *= (j + 1) * (1 if degrees == sp.oo else degrees / (degrees - j - 2))
        elif power:
            raise NoMatchError
        elif degrees == sp.oo:
            terms.append(coefficient * sp.exp(rate * center + (rate * scale) ** 2 / 2))
        else:
            return _build_divergent(rate)
    return _Moment(sp.Add(*terms), tuple(requirements))


def _build_divergent(rate: sp.Expr) -> _Moment:
    """exp(rate x) has no mean where both tails of x decay as powers."""
    if not rate.is_nonzero:
        raise NoMatchError
    return _Moment(sp.oo, (_DIVERGENT,))


def _average_over_posterior(
    marginal: MarginalLikelihood, inverse: sp.Expr, k: sp.Expr, origin: sp.Expr
) -> _Moment:
    family, group = marginal.family, marginal.family.group
    if group.has_location and group.has_scale and has_equivariant_prior(family):
        polynomial = _expand_function(VariableChange(x), sp.Add(*_expand_power(inverse, k)))
        for rate in polynomial.exponentials:
            return _build_divergent(rate)
    # Where Z keeps one sign, a power of sigma * z splits whatever its exponent.
    side = 0 if group.has_location or family.signed else definition.find_side(family.support)
    point = side * sp.Dummy(positive=True) or z
    terms = _expand_power(inverse.xreplace({x: group.action.xreplace({z: point})}), k)
    unsigned = dict.fromkeys(point.free_symbols, (side or 1) * z)
    pairs = [term.xreplace(unsigned).as_independent(z, as_Add=False) for term in terms]
    if any(weight.has(*group.parameters) for _, weight in pairs):
        raise NoMatchError
    requirements: list[Requirement] = []

    def average_base(base: Family, weight: sp.Expr) -> sp.Expr:
        return _average_base(base, weight, marginal.mass, requirements)

    if marginal.form != "closed":
        for function, _ in pairs:
            requirements += find_posterior_requirements(family, function)
        shift = {group.location: group.location - origin} if origin != 0 else {}
        pairs = [(function.xreplace(shift), weight) for function, weight in pairs]
        value = definition.build_posterior_mean(
            family, lambda base: sp.Add(*(h * average_base(base, w) for h, w in pairs))
        )
        return _Moment(value, tuple(requirements))
    total, divisor = sp.S.Zero, 1 / expand_masses(marginal.value)
    for part, base in zip(marginal.parts, list_bases(family, marginal.parts[0].shift), strict=True):
        for function, weight in pairs:
            integrals = _integrate_parameters(marginal, part, function, requirements)
            if not has_equivariant_prior(family):
                integrals = [(c, complete_squares(t, *marginal.pooling)) for c, t in integrals]
            mean = sp.Add(*(c * simplify_product(term, divisor) for c, term in integrals))
            total += mean * average_base(base, weight)
    return _Moment(total, tuple(requirements))


def _integrate_parameters(
    marginal: MarginalLikelihood,
    part: IntegratedTerm,
    function: sp.Expr,
    requirements: list[Requirement],
) -> Terms:
    """The integral of `function` against the likelihood and the prior. Extends `requirements`."""
    family = marginal.family
    terms = [(function, part.likelihood.value * compute_prior_density(family) / marginal.mass**m)]
    for parameter, ends in part.likelihood.bounds.items():
        change, integrands, terms = VariableChange.from_parameter(family, parameter), terms, []
        for factor, kernel in integrands:
            integrals, required = integrate_polynomial(
                _expand_function(change, factor), kernel, change, ends
            )
            terms += integrals
            requirements += required
    return terms


def _average_base(
    base: Family, weight: sp.Expr, mass: sp.Expr, requirements: list[Requirement]
) -> sp.Expr:
    """The mean of a function of Z, as an integral if no rule applies. Extends `requirements`."""
    if weight == 1:
        return weight
    kinks = find_kinks(base.density, z) | find_kinks(weight, z)
    for breakpoints in (kinks, kinks | {sp.S.Zero}):
        with suppress(NoMatchError):
            intervals = split_support(breakpoints, base.support)
            results = [_integrate_piece(base.density, weight, ends) for ends in intervals]
            requirements += [r for _, required in results for r in required]
            terms = (term for integrals, _ in results for term in integrals)
            return sp.Add(*(c * simplify_product(term, 1 / mass) for c, term in terms))
    variable = definition.create_variable(base, "uvw")
    integrand = (weight * replace_piecewise(base.density)).xreplace({z: variable})
    return sp.Integral(integrand, (variable, *base.support)) / mass


def _integrate_piece(
    density: sp.Expr, weight: sp.Expr, ends: Interval
) -> tuple[Terms, list[Requirement]]:
    density, weight = (refine_on_interval(part, z, *ends) for part in (density, weight))
    # A scale's rule in log |z| comes first, since it tests the absolute convergence on each side.
    changes = sorted(list_variable_changes(density, ends), key=lambda item: not item[1].side)
    for shifted, change, bounds in changes:
        index = 0 if ends[0].is_finite else 1
        origin = ends[index] - bounds[index] if ends[index].is_finite else 0
        with suppress(NoMatchError):
            polynomial = _expand_function(change, sp.expand(weight.xreplace({z: z + origin})))
            return integrate_polynomial(polynomial, shifted, change, bounds)
    raise NoMatchError


def _simplify_moment(marginal: MarginalLikelihood, value: sp.Expr) -> sp.Expr:
    """The shortest of the formula, its factorization, and its terms collected by statistic."""
    value = value.xreplace({g: sp.gamma(*g.args) for g in value.atoms(sp.gamma) if g.is_number})
    is_long = sp.count_ops(value) > _MAX_FACTORED_OPERATIONS
    if is_long or value.has(sp.Integral, sp.Piecewise, sp.oo):
        return value
    statistics = marginal.sufficient_statistics
    ranges = {s: d for s, d in statistics.definitions.items() if d.is_Add}
    maxima = {term: s + term - d for s, d in ranges.items() for term in d.args if term.is_Symbol}
    # Functions and symbolic powers are hidden, so that only polynomials are expanded.
    nodes = [n for n in value.atoms(sp.Function, sp.Pow) if not (n.is_Pow and n.exp.is_Integer)]
    hidden = {node: sp.Dummy() for node in nodes}
    restored = {dummy: node for node, dummy in hidden.items()}
    candidates = [value]
    for substitution in (ranges, maxima) if ranges else ({},):
        polynomial = value.xreplace(hidden).xreplace(substitution)
        variables = polynomial.free_symbols & {*marginal.definitions, *restored}
        for form in _list_factored_forms(polynomial, variables):
            candidates.append(sp.powsimp(form.xreplace(restored), combine="exp"))
    return min(candidates, key=sp.count_ops)


def _list_factored_forms(value: sp.Expr, variables: set[sp.Expr]) -> Iterator[sp.Expr]:
    yield sp.factor(value)
    groups: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(sp.expand(value)):
        coefficient, monomial = term.as_independent(*variables, as_Add=False)
        groups[monomial] += coefficient
    yield sp.Add(*(sp.factor(c) * monomial for monomial, c in groups.items()))
