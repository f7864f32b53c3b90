"""Integrals of v**k exp(r v) against a kernel: derivatives of its moment generating function."""

import sympy as sp

from minimaxsym.families.signs import infer_sign
from minimaxsym.families.support import Interval
from minimaxsym.symbolic.distributions import match_distribution
from minimaxsym.symbolic.exp_polynomial import LINEAR, ExpPolynomial, NoMatchError, VariableChange
from minimaxsym.symbolic.integrate import integrate, split_terms
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.products import expand_exp, multiply_out, simplify_product
from minimaxsym.symbolic.rules.rule import Requirement
from minimaxsym.symbols import x

type Terms = list[tuple[sp.Expr, sp.Expr]]  # each a coefficient, and a product of positive factors

_r = sp.Dummy("r", positive=True)


def integrate_polynomial(
    polynomial: ExpPolynomial, kernel: sp.Expr, change: VariableChange, ends: Interval
) -> tuple[Terms, list[Requirement]]:
    """The integral of `polynomial` times `kernel`, and what must be positive for it to converge."""
    terms, requirements = [], []
    for (power, rate), coefficient in polynomial.items():
        value, required = _integrate_monomial(power, rate, kernel, change, ends)
        requirements += required
        for term in sp.Add.make_args(multiply_out(value)):
            number, product = term.as_coeff_Mul()
            terms.append((coefficient * number, product))
    return terms, requirements


def _integrate_monomial(
    power: int, rate: sp.Expr, kernel: sp.Expr, change: VariableChange, ends: Interval
) -> tuple[sp.Expr, list[Requirement]]:
    lower, upper = change.map_bounds(*ends)
    if power and lower.is_finite and upper.is_finite and _is_flat(kernel, rate, change):
        height = _tilt_kernel(kernel, rate, change) * (change.side * change.variable or 1)
        width = (upper ** (power + 1) - lower ** (power + 1)) / (power + 1)
        height = simplify_product(height)
        return sp.Add(*(height * term for term in sp.Add.make_args(sp.expand(width)))), []
    value, requirements = _integrate_tilted(kernel, rate + _r if power else rate, change, ends)
    value, origin = expand_masses(value).diff(_r, power), {_r: sp.S.Zero}
    if power and value.has(sp.Derivative, sp.meijerg, sp.Piecewise):
        raise NoMatchError
    requirements = [r._replace(positive=r.positive.xreplace(origin)) for r in requirements]
    if any(r.is_necessary and r.positive.is_nonpositive for r in requirements):
        return sp.S.One, requirements
    if (value := value.xreplace(origin)).has(sp.nan, sp.zoo):
        raise NoMatchError
    return value, requirements


def _tilt_kernel(kernel: sp.Expr, rate: sp.Expr, change: VariableChange) -> sp.Expr:
    return kernel * expand_exp(rate * change.map_point(change.variable))


def _is_flat(kernel: sp.Expr, rate: sp.Expr, change: VariableChange) -> bool:
    """Whether the tilted kernel is constant in v. It must be known if it is a pure exponential."""
    if len(split_terms(kernel, change.variable)[1]) > 1:
        raise NoMatchError
    exponent = change.expand_log(kernel) + change.log_jacobian
    if not exponent.has_only(LINEAR):
        return False
    if (sign := infer_sign(multiply_out(exponent[LINEAR] + rate))) is None:
        raise NoMatchError
    return sign == 0


def _integrate_tilted(
    kernel: sp.Expr, rate: sp.Expr, change: VariableChange, ends: Interval
) -> tuple[sp.Expr, list[Requirement]]:
    """The integral of exp(rate v) times the kernel: by a rule, or as a beta function."""
    try:
        integration = integrate(_tilt_kernel(kernel, rate, change), change, *ends)
    except NoMatchError:
        distribution = match_distribution(kernel, change, ends)
        if distribution.form != "beta-prime":
            raise
    else:
        return integration.value, list(integration.requirements)
    w, a, b = distribution.parameters
    odds, w_rate = VariableChange(x, change.side).expand(w).get_monomial()
    step = rate / w_rate
    shapes = multiply_out(a + step), multiply_out(b - step)
    ratio = sp.Mul(*(sp.gamma(shape, evaluate=False) for shape in shapes))
    ratio /= sp.gamma(a) * sp.gamma(b)
    return distribution.weight * odds**-step * ratio, [*map(Requirement, shapes)]
