"""The quantile function of q*: each piece's standard cdf inverted, or else the root of the cdf."""

from contextlib import suppress

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.symbolic.distributions import StandardDistribution
from minimaxsym.symbolic.evaluation.special import BetaPrimeQuantile, Root, StudentQuantile
from minimaxsym.symbolic.exp_polynomial import NoMatchError
from minimaxsym.symbolic.formulas import definition
from minimaxsym.symbolic.formulas.symmetric import match_symmetric
from minimaxsym.symbolic.groups.coordinates import lift_coordinate
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.piecewise import compute_piece_masses, integrate_below
from minimaxsym.symbolic.products import cancel_fraction, expand_exp, simplify_product
from minimaxsym.symbols import x, y


def derive_quantile(marginal: MarginalLikelihood, p: sp.Expr) -> sp.Expr:
    """The y below which q* has the mass `p`; for vectors, that of coordinate l."""
    family, component = marginal.family, marginal.component
    if component and marginal.kind == "coordinates":
        return lift_coordinate(marginal, derive_quantile(component, p))
    if p in (0, 1):
        return _get_support_end(marginal, p == 1)
    if component and marginal.lift_formula:
        sign = marginal.lift_formula(y) / y
        return sign * marginal.lift_formula(derive_quantile(component, (1 - sign) / 2 + sign * p))
    level = sp.Dummy(positive=True)  # of transform(y)
    with suppress(NoMatchError):
        quantile = _invert_transform(family, _invert_pieces(marginal, level))
        return quantile.subs(level, p if family.transform.increasing else 1 - p)
    if marginal.cdf is None:
        raise MinimaxError(
            f"no rule gives the distribution of one coordinate of this q* under the "
            f"{family.group.name} group, so it has no quantile formula"
        )
    variable = definition.create_variable(family, "sw")
    ends = family.transform.lower, family.transform.upper
    if family.group.period:
        ends = family.lower, family.lower + family.group.period
    return Root(_build_cdf(marginal).xreplace({y: variable}), (variable, *ends), p)


def _get_support_end(marginal: MarginalLikelihood, is_upper: bool) -> sp.Expr:
    family, pieces = marginal.family, marginal.pieces
    if not pieces:
        raise MinimaxError(
            f"p must be strictly between 0 and 1 for this family, not {int(is_upper)}; "
            "fit(data).support() gives the ends"
        )
    end = pieces[-1].upper if is_upper == family.transform.increasing else pieces[0].lower
    if end in family.image:
        return family.transform.upper if is_upper else family.transform.lower
    return _invert_transform(family, marginal.sufficient_statistics.simplify_ranges(end))


def derive_cdf(marginal: MarginalLikelihood) -> sp.Expr | None:
    """The marginal's cdf. It does not integrate a sum over residues, which is 0 / 0 at the data."""
    family, finite_sum = marginal.family, marginal.parts and marginal.parts[0].finite_sum
    if marginal.kind != "line" or not finite_sum or finite_sum.rule != "residues":
        return marginal.cdf
    mean = definition.build_posterior_mean(family, lambda b: definition.build_density_factor(b, y))
    return integrate_below(mean * family.transform.jacobian / marginal.mass, family)


def _build_cdf(marginal: MarginalLikelihood) -> sp.Expr:
    """The posterior mean of the family's cdf, unless sufficient statistics give a shorter one."""
    if marginal.kind != "line" or marginal.form == "closed":
        return marginal.cdf
    family = marginal.family
    point = definition.standardize_point(family, y)
    ends = (-sp.oo, point) if family.transform.increasing else (point, sp.oo)
    mean = definition.build_posterior_mean(family, lambda b: definition.build_base_mass(b, *ends))
    return mean / marginal.mass


def _invert_transform(family: Family, point: sp.Expr) -> sp.Expr:
    transform = family.transform
    if isinstance(point, sp.Piecewise):
        branches = ((_invert_transform(family, value), test) for value, test in point.args)
        return sp.Piecewise(*branches, evaluate=False)
    if transform.inverse is not None:
        return transform.inverse.xreplace({x: point})
    variable, sign = definition.create_variable(family, "sw"), 1 if transform.increasing else -1
    formula = sign * transform.formula.xreplace({y: variable})
    return Root(formula, (variable, transform.lower, transform.upper), sign * point)


def _invert_pieces(marginal: MarginalLikelihood, p: sp.Expr) -> sp.Expr:
    """The quantile of transform(y), with one branch for each piece."""
    if symmetric := match_symmetric(marginal):
        return symmetric.center + symmetric.scale * _invert_symmetric(p, symmetric.degrees)
    pieces, statistics = marginal.pieces, marginal.sufficient_statistics
    if not pieces or any(len(piece.distributions or ()) != 1 for piece in pieces):
        raise NoMatchError
    masses = compute_piece_masses(pieces, statistics) if len(pieces) > 1 else [sp.S.One]
    branches = []
    for index, piece in enumerate(pieces):
        (distribution,) = piece.distributions or ()
        before, after = (_add_masses(part) for part in (masses[:index], masses[index + 1 :]))
        w = _invert_standard(distribution, p - before, 1 - p - after, masses[index])
        side = piece.side or 1  # the roots in the inverse are those of |x|
        value = side * _solve_monotone(distribution.variable.xreplace({x: side * x}), w)
        value = statistics.simplify_ranges(value)
        limit = min(_add_masses(masses[: index + 1]), 1 - after, key=sp.count_ops)
        branches.append((value, sp.Le(p, limit, evaluate=False) if after != 0 else sp.true))
    return expand_masses(sp.Piecewise(*branches, evaluate=False) if masses[1:] else value)


def _add_masses(masses: list[sp.Expr]) -> sp.Expr:
    return cancel_fraction(sp.Add(*masses))


def _invert_symmetric(p: sp.Expr, degrees: sp.Expr) -> sp.Expr:
    return sp.sqrt(2) * sp.erfinv(2 * p - 1) if degrees == sp.oo else StudentQuantile(p, degrees)


def _invert_standard(
    distribution: StandardDistribution, left: sp.Expr, right: sp.Expr, mass: sp.Expr
) -> sp.Expr:
    """The w that divides a piece of this `mass` into the masses `left` and `right` of x."""
    below, above = (left, right) if distribution.increasing else (right, left)
    low, high = (distribution.start, distribution.end)[:: 1 if distribution.increasing else -1]
    outside = distribution.compute_tail(low, False), distribution.compute_tail(high, True)
    density = simplify_product(1 - sum(outside), 1 / mass)  # standard mass for each unit of q*'s
    below, above = (o + sp.Mul(density, p) for o, p in zip(outside, (below, above), strict=True))
    match distribution.kind:
        case "uniform":
            return below
        case "exponential":
            return -sp.log(above, evaluate=False)
        case "normal" | "student-t":
            return _invert_symmetric(below, (*distribution.shapes, sp.oo)[0])
        case "beta-prime":
            return BetaPrimeQuantile(below, *distribution.shapes)


def _solve_monotone(function: sp.Expr, value: sp.Expr) -> sp.Expr:
    """The x at which a composition of linear maps, powers, exp and log takes the `value`."""
    while function != x:
        constant, varying = function.as_independent(x)
        if varying != function and (function.is_Add or function.is_Mul):
            value = value - constant if function.is_Add else value / constant
            function = varying
        elif isinstance(function, sp.log):
            function, value = function.args[0], _exponentiate(value)
        elif isinstance(function, sp.exp):
            function, value = function.exp, sp.log(value)
        elif function.is_Pow and not function.exp.has(x):
            function, value = function.base, value ** (1 / function.exp)
        else:
            raise NoMatchError
    return value


def _exponentiate(exponent: sp.Expr) -> sp.Expr:
    """exp(exponent), as a power if the exponent is a multiple of one logarithm."""
    logs = [factor for factor in sp.Mul.make_args(exponent) if isinstance(factor, sp.log)]
    return logs[0].args[0] ** (exponent / logs[0]) if len(logs) == 1 else expand_exp(exponent)
