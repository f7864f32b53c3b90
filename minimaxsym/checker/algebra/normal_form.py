"""Expressions in a normal form: products of powers of primes and irreducible polynomials.

The polynomials are in real symbols and in placeholders, which stand for subexpressions that are
not rational. Each rewriting step is valid at every point: one that needs a sign, or a divisor
other than zero, establishes it first through `decide_base_sign`.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import sympy as sp

from minimaxsym.checker.algebra.cases import PIECEWISE_TYPES, UndecidedError, select_branch
from minimaxsym.checker.algebra.polynomials import (
    MAX_DEGREE,
    Monomial,
    factor_sum,
    normalize_fraction,
)

type Powers = Mapping[sp.Expr, sp.Expr]  # the exponent of each base
type Substitutions = Mapping[sp.Expr, sp.Expr]
type _ExponentTerms = Mapping[tuple[sp.Expr, sp.Expr], sp.Rational]

ZERO: Powers = {sp.S.Zero: sp.S.One}
_MINUS_ONE = sp.S.NegativeOne
_MAX_EXPONENT = 10_000
_MAX_GAMMA_SHIFT = 12
_MAX_ANGLE_MULTIPLE = 6
_MAX_ROOT_POWER = 8
_MAX_EXACT_GAMMA = 1000
_SURDS = (sp.Rational(1, 2), sp.Rational(1, 3))
_TOTAL_FUNCTIONS = (sp.sin, sp.cos, sp.atan, sp.asinh, sp.erfc, sp.floor, sp.ceiling)
_REWRITE_TARGETS = {
    **dict.fromkeys((sp.beta, sp.factorial), sp.gamma),
    **dict.fromkeys((sp.sinh, sp.cosh, sp.tanh), sp.exp),
}


class PoleError(UndecidedError):
    """The expression divides by zero."""


class Algebra(ABC):
    """Normal forms under substitutions for some symbols.

    While `is_trusted`, expressions are assumed to be real and finite instead of proved to be.
    """

    def __init__(self, substitutions: Substitutions, budget: Iterator[int], is_trusted: bool):
        self.substitutions, self.is_trusted = substitutions, is_trusted
        self.budget = budget  # one item for each sum that may be factored
        self.placeholders: dict[sp.Expr, sp.Dummy] = {}
        self.base_signs: dict[sp.Expr, set[int]] = {}  # the signs that each base can have
        self._normal_forms: dict[sp.Expr, Powers] = {}
        self._relations: tuple[sp.Expr, ...] = ()

    @abstractmethod
    def decide_base_sign(self, base: sp.Expr) -> int:
        """The one sign that `base` has at every point."""

    def are_equal(self, first: sp.Expr, second: sp.Expr) -> bool:
        """Whether the two are proved equal."""
        left, right = self.normalize_expression(first), self.normalize_expression(second)
        return (
            left == right
            or self._add_terms([left, _multiply_powers([right, {_MINUS_ONE: 1}])]) == ZERO
            or self._have_equal_logarithms(left, right)
        )

    def decide_sign(self, expr: sp.Expr) -> int:
        """The one sign that `expr` has at every point."""
        powers = self.normalize_expression(expr)
        if len(signs := self._bound_signs(powers)) > 1:
            for base in powers:
                self._resolve_sign(base)
            signs = self._bound_signs(powers)
        if len(signs) != 1:
            raise UndecidedError
        return min(signs)

    def assume_defined(self, expr: sp.Expr) -> None:
        """Record that the divisors in `expr` are not zero and that its functions are real."""
        was_trusted, self.is_trusted = self.is_trusted, True
        try:
            self.normalize_expression(expr)
        finally:
            self.is_trusted = was_trusted

    def assume_positive(self, expr: sp.Expr) -> None:
        """Record that `expr` is defined and positive."""
        self.assume_defined(expr)
        self._record_signs(self.normalize_expression(expr), {1})

    def normalize_expression(self, expr: sp.Expr) -> Powers:
        if expr not in self._normal_forms:
            self._normal_forms[expr] = self._build_normal_form(expr)
        return self._normal_forms[expr]

    def expand_placeholders(self, expr: sp.Expr) -> sp.Expr:
        for definition, placeholder in reversed(self.placeholders.items()):
            expr = expr.xreplace({placeholder: definition})
        return expr

    def bound_base_signs(self, base: sp.Expr) -> set[int]:
        """The signs that a polynomial can have, judged by its monomials unless more is known."""
        if base not in self.base_signs:
            self.base_signs[base] = _add_signs(map(_bound_monomial_signs, sp.Add.make_args(base)))
        return self.base_signs[base]

    def _have_equal_logarithms(self, left: Powers, right: Powers) -> bool:
        """Equal exponents can differ in form, if they hold roots or divide by logarithms."""
        gaps = {base: left.get(base, 0) - right.get(base, 0) for base in {**left, **right}}
        gaps = {base: normalize_fraction(gap) for base, gap in gaps.items() if gap != 0}
        if any(self.bound_base_signs(base) != {1} for base in gaps):
            return False
        euler = self._get_placeholder(sp.E, positive=True)
        logs = {base: 1 if base == euler else sp.log(base, evaluate=False) for base in gaps}
        total = sp.Add(*(self.expand_placeholders(gap) * logs[base] for base, gap in gaps.items()))
        return self.normalize_expression(total) == ZERO

    def _build_normal_form(self, expr: sp.Expr) -> Powers:
        if expr in self.substitutions:
            return self.normalize_expression(self.substitutions[expr])
        if expr.is_Rational:
            return _factor_number(expr)
        if expr.is_Symbol and expr.is_real:
            return {expr: sp.S.One}
        if expr.is_NumberSymbol:
            return {self._get_placeholder(expr, positive=True): sp.S.One}
        if expr.is_Mul:
            return _multiply_powers(map(self.normalize_expression, expr.args))
        if expr.is_Add:
            return self._add_terms([*map(self.normalize_expression, expr.args)])
        if isinstance(expr, sp.exp):
            return self._take_exponential(self._convert_to_fraction(expr.exp))
        if expr.is_Pow and any(log.free_symbols for log in expr.exp.atoms(sp.log)):
            exponent = expr.exp * sp.log(expr.base, evaluate=False)
            return self._take_exponential(self._convert_to_fraction(exponent))
        if expr.is_Pow:
            return self._raise_power(
                self.normalize_expression(expr.base), self._convert_to_fraction(expr.exp)
            )
        if isinstance(expr, PIECEWISE_TYPES):
            return self.normalize_expression(select_branch(expr, self.decide_sign))
        if isinstance(expr, sp.log):
            return self._take_logarithm(self.normalize_expression(expr.args[0]))
        if isinstance(expr, sp.gamma):
            return self._normalize_gamma(self._convert_to_fraction(expr.args[0]))
        if isinstance(expr, sp.Function):
            return self._normalize_function(expr)
        raise UndecidedError

    def _raise_power(self, powers: Powers, exponent: sp.Expr) -> Powers:
        if powers == ZERO:
            if self.decide_sign(exponent) <= 0:
                raise PoleError
            return ZERO
        if self.is_trusted and self._bound_signs(self.normalize_expression(exponent)) == {-1}:
            self.base_signs |= {base: self.bound_base_signs(base) - {0} for base in powers}
        if self.is_trusted and exponent.is_Rational and not exponent.is_Integer:
            self._record_signs(powers, {0, 1})
        signs = set().union(*map(self.bound_base_signs, powers))
        if exponent.is_Rational and exponent > 0:
            is_valid = exponent.is_Integer or -1 not in signs
        else:  # an identity extends by continuity to a constant base that may be zero
            zeros = (base for base in powers if 0 in self.bound_base_signs(base))
            is_continuous = all(
                self.is_trusted and self.expand_placeholders(b).is_number for b in zeros
            )
            is_valid = exponent.is_integer and is_continuous
        if not is_valid:
            powers = self._make_bases_positive(powers)
            if _MINUS_ONE in powers and not exponent.is_integer:
                raise UndecidedError
        return _multiply_powers([{base: power * exponent for base, power in powers.items()}])

    def _make_bases_positive(self, powers: Powers) -> Powers:
        """The same product, in which only the base −1 is not positive."""
        factors = []
        for base, exponent in powers.items():
            if (sign := self._resolve_sign(base)) == 0:
                raise UndecidedError
            self.base_signs[sign * base] = {1}
            factors += [{sign * base: exponent}, {_MINUS_ONE: exponent * int(sign < 0)}]
        return _multiply_powers(factors)

    def _take_exponential(self, exponent: sp.Expr) -> Powers:
        """exp(a log b + c) is b^a e^c."""
        powers = {}
        for definition, placeholder in self.placeholders.items():
            if isinstance(definition, sp.log) and exponent.has(placeholder):
                slope = normalize_fraction(exponent.diff(placeholder))
                if not sp.denom(slope).has(placeholder):
                    slope = normalize_fraction(slope.xreplace({placeholder: sp.S.Zero}))
                    powers[definition.args[0]] = slope
                    exponent = normalize_fraction(exponent - slope * placeholder)
        return _multiply_powers([powers, {self._get_placeholder(sp.E, positive=True): exponent}])

    def _take_logarithm(self, powers: Powers) -> Powers:
        if _MINUS_ONE in (powers := self._make_bases_positive(powers)):
            raise UndecidedError
        euler = self._get_placeholder(sp.E, positive=True)
        logs = {
            base: self._get_placeholder(sp.log(base, evaluate=False), positive=base.is_Integer)
            for base in powers
            if base != euler
        }
        return self.normalize_expression(
            sp.Add(*(e * logs.get(base, 1) for base, e in powers.items()))
        )

    def _normalize_gamma(self, argument: sp.Expr) -> Powers:
        """Shift the constant term into (0, 1] by Γ(a + 1) = a Γ(a); then remove a term of 1/2."""
        if self.decide_sign(argument) <= 0:
            raise UndecidedError
        if argument.is_Rational and argument.q <= 2 and argument <= _MAX_EXACT_GAMMA:
            return self.normalize_expression(sp.gamma(argument))
        constant = sp.expand(argument).as_coeff_Add()[0]
        shift = math.ceil(constant) - 1
        lowest = normalize_fraction(argument - shift)
        if abs(shift) > _MAX_GAMMA_SHIFT or self._bound_signs(
            self.normalize_expression(lowest)
        ) != {1}:
            shift, lowest = 0, argument
        if constant - shift == sp.S.Half:  # Legendre's duplication formula
            core = 2 ** (1 - 2 * lowest) * sp.sqrt(sp.pi) * sp.gamma(2 * lowest)
            core /= sp.gamma(lowest + sp.S.Half)
        else:
            core = self._get_placeholder(sp.gamma(lowest, evaluate=False), positive=True)
        factors = [lowest + k for k in range(shift)] + [1 / (lowest + k) for k in range(shift, 0)]
        return _multiply_powers(map(self.normalize_expression, [core, *factors]))

    def _normalize_function(self, call: sp.Function) -> Powers:
        if target := _REWRITE_TARGETS.get(call.func):
            return self.normalize_expression(call.rewrite(target, deep=False))
        if isinstance(call, sp.erf):
            return self.normalize_expression(1 - sp.erfc(call.args[0], evaluate=False))
        arguments = [*map(self._normalize_argument, call.args)]
        call = call.func(*arguments, evaluate=False)
        if isinstance(call, sp.sin | sp.cos) and (pi := self.placeholders.get(sp.pi)):
            multiple = arguments[0].as_coefficients_dict().get(pi, sp.S.Zero)
            if multiple != 0 and (2 * multiple).is_Integer:  # SymPy removes these quarter turns
                shifted = arguments[0] - multiple * pi + multiple * sp.pi
                return self.normalize_expression(call.func(shifted))
        if (reduced := _apply_symmetries(call)) != call:
            return self.normalize_expression(reduced)
        if call not in self.placeholders:
            if not (self.is_trusted or isinstance(call, _TOTAL_FUNCTIONS)):
                raise UndecidedError
            if isinstance(call, sp.sin | sp.cos):
                pair = (function(*arguments, evaluate=False) for function in (sp.sin, sp.cos))
                self._relations += (sum(self._get_placeholder(f) ** 2 for f in pair) - 1,)
        return {self._get_placeholder(call, positive=self._is_positive_call(call)): sp.S.One}

    def _normalize_argument(self, argument: sp.Basic) -> sp.Basic:
        if isinstance(argument, sp.Tuple):
            return sp.Tuple(*map(self._normalize_argument, argument))
        return self._convert_to_fraction(argument)

    def _is_positive_call(self, call: sp.Function) -> bool:
        if isinstance(call, sp.besselk | sp.uppergamma):
            return self._bound_signs(self.normalize_expression(call.args[1])) == {1}
        if isinstance(call, sp.lowergamma):
            return all(
                self._bound_signs(self.normalize_expression(part)) == {1} for part in call.args
            )
        return isinstance(call, sp.erfc) or (isinstance(call, sp.besseli) and call.order == 0)

    def _add_terms(self, terms: list[Powers]) -> Powers:
        """Extract the powers that the terms share, and factor the polynomial that remains."""
        terms = [term for term in terms if term != ZERO]
        if len(terms) < 2:
            return terms[0] if terms else ZERO
        if next(self.budget, None) is None:
            raise UndecidedError
        rows = [*map(_split_exponents, terms)]
        shared = {key: min(row.get(key, sp.S.Zero) for row in rows) for row in rows for key in row}
        rows = [{key: row.get(key, 0) - least for key, least in shared.items()} for row in rows]
        content, factors = factor_sum(tuple(map(self._build_monomial, rows)), self._relations)
        common = ({base: least * term} for (base, term), least in shared.items())
        total = _multiply_powers([_factor_number(content), factors, *common])
        self._record_signs(total, _add_signs(map(self._bound_signs, terms)))
        return total

    def _record_signs(self, product: Powers, signs: set[int]) -> None:
        """Deduce the signs of a base from those of a product whose other bases have one sign."""
        unknown = [base for base in product if len(self.bound_base_signs(base)) > 1]
        if len(unknown) == 1 and product[unknown[0]] == 1:
            others = self._bound_signs({b: e for b, e in product.items() if b != unknown[0]})
            if 0 not in others:
                self.base_signs[unknown[0]] &= {a * b for a in signs for b in others}

    def _build_monomial(self, row: _ExponentTerms, max_degree: int = MAX_DEGREE) -> Monomial:
        """A product with symbolic and fractional exponents, as integer powers of placeholders.

        A power of a positive symbol that would exceed `max_degree` is one placeholder.
        """
        factors = []
        for (base, term), coefficient in row.items():
            if abs(coefficient) > _MAX_EXPONENT:
                raise UndecidedError
            signs = self.bound_base_signs(base)
            is_high = -1 not in signs and base.is_Symbol and abs(coefficient) > max_degree
            if term == 1 and not is_high:
                factors.append((base, int(coefficient // 1)))
                coefficient %= 1
            if coefficient != 0:
                if -1 in signs and not (coefficient.is_Integer and term.is_integer):
                    raise UndecidedError
                is_whole = is_high or (-1 not in signs and abs(coefficient.p) > _MAX_ROOT_POWER)
                degree = sp.sign(coefficient) if is_whole else sp.Integer(coefficient.p)
                root = self._get_root(base, term * coefficient / degree, signs == {1})
                factors.append((root, int(degree)))
        return tuple(factors)

    def _get_root(self, base: sp.Expr, exponent: sp.Expr, is_positive: bool) -> sp.Dummy:
        """The placeholder of a power. That of a low root of an integer gets its relation."""
        power = sp.Pow(base, exponent, evaluate=False)
        is_new_surd = base.is_Integer and exponent in _SURDS and power not in self.placeholders
        placeholder = self._get_placeholder(power, positive=is_positive)
        if is_new_surd:
            self._relations += (placeholder ** (1 / exponent) - base,)
        return placeholder

    def _convert_to_fraction(self, expr: sp.Expr) -> sp.Expr:
        """`expr` as a canonical rational function of symbols and placeholders."""
        if expr.is_Rational:
            return expr
        row = _split_exponents(self.normalize_expression(expr))
        monomial = self._build_monomial(row, _MAX_ROOT_POWER)
        return normalize_fraction(sp.Mul(*(base**exponent for base, exponent in monomial)))

    def _get_placeholder(self, definition: sp.Expr, positive: bool = False) -> sp.Dummy:
        if definition not in self.placeholders:
            self.placeholders[definition] = sp.Dummy(**{"positive" if positive else "real": True})
        return self.placeholders[definition]

    def _resolve_sign(self, base: sp.Expr) -> int:
        if len(self.bound_base_signs(base)) > 1:
            self.base_signs[base] = {self.decide_base_sign(base)}
        return min(self.base_signs[base])

    def _bound_signs(self, powers: Powers) -> set[int]:
        """The signs that a product can have, by what is known of its bases."""
        signs = {1}
        for base, exponent in powers.items():
            own = self.bound_base_signs(base)
            if -1 in own and not exponent.is_odd:
                own = {abs(sign) for sign in own} | (set() if exponent.is_even else {-1})
            signs = {a * b for a in signs for b in own}
        return signs


def _apply_symmetries(call: sp.Function) -> sp.Expr:
    """Reflect an argument with a leading minus sign, and expand sums and multiples of angles."""
    argument = call.args[0]
    if isinstance(call, sp.erfc):
        if sp.numer(argument).could_extract_minus_sign():
            return 2 - sp.erfc(-argument, evaluate=False)
        return sp.S.One if argument == 0 else call
    if isinstance(call, sp.besselk) and sp.numer(argument).could_extract_minus_sign():
        return call.func(-argument, call.args[1], evaluate=False)
    if not isinstance(call, sp.sin | sp.cos):
        return call
    if sum(map(abs, argument.as_coefficients_dict().values())) > _MAX_ANGLE_MULTIPLE:
        return call
    return sp.expand_trig(call.func(argument))


def _bound_monomial_signs(monomial: sp.Expr) -> set[int]:
    exclusions = {1: monomial.is_nonpositive, 0: monomial.is_nonzero, -1: monomial.is_nonnegative}
    return {sign for sign, is_excluded in exclusions.items() if not is_excluded}


def _add_signs(term_signs: Iterable[set[int]]) -> set[int]:
    """The signs that a sum can have, given those of its terms."""
    signs = {0}
    for own in term_signs:
        pairs = [*itertools.product(signs, own)]
        signs = {-1, 0, 1} if any(a * b < 0 for a, b in pairs) else {a or b for a, b in pairs}
    return signs


def _factor_number(value: sp.Rational) -> Powers:
    if value == 0:
        return ZERO
    primes = sp.factorrat(value, limit=1000, use_rho=False, use_pm1=False)
    return {sp.Integer(prime): sp.Integer(exponent) for prime, exponent in primes.items()}


def _multiply_powers(factors: Iterable[Powers]) -> Powers:
    total: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for powers in factors:
        for base, exponent in powers.items():
            total[base] += exponent
    if sp.S.Zero in total:
        return ZERO
    if total[_MINUS_ONE].is_even is not None:
        total[_MINUS_ONE] = sp.Integer(not total[_MINUS_ONE].is_even)
    exponents = {base: normalize_fraction(exponent) for base, exponent in total.items()}
    return {base: exponent for base, exponent in exponents.items() if exponent != 0 and base != 1}


def _split_exponents(powers: Powers) -> _ExponentTerms:
    """The rational coefficient of each term of each base's exponent."""
    return {
        (base, term): coefficient
        for base, exponent in powers.items()
        for term, coefficient in sp.expand(exponent).as_coefficients_dict().items()
    }
