"""Signs, zeros and breakpoints of expressions, and the simplifications that signs allow."""

import sympy as sp

MAX_ROOT_DEGREE = 12
_MAX_EXACT_EXPONENT = 1000  # for the numerator and the denominator

_POSITIVE = sp.Dummy("step", positive=True)


def bound_degree(expr: sp.Expr) -> float:
    """An upper bound on the degree of the expanded expression, without expanding it."""
    if expr.is_Pow and expr.exp.is_Rational:
        return bound_degree(expr.base) * max(1.0, abs(float(expr.exp)))
    if expr.is_Mul:
        return sum(map(bound_degree, expr.args))
    return max(map(bound_degree, expr.args), default=1.0 if expr.is_Symbol else 0.0)


def has_long_exponent(node: sp.Basic) -> bool:
    """Whether `node` is a power to which SymPy cannot raise a fraction in reasonable time."""
    is_rational_power = node.is_Pow and node.exp.is_Rational
    return bool(is_rational_power and max(abs(node.exp.p), node.exp.q) > _MAX_EXACT_EXPONENT)


def can_shift_exactly(expr: sp.Expr, variable: sp.Symbol) -> bool:
    """False if moving the origin to a base's zero would raise its slope to a long exponent."""
    bases = (p.base for p in expr.atoms(sp.Pow) if p.base.is_Add and has_long_exponent(p))
    return not any(
        (slope := base.diff(variable)).is_Rational and abs(slope) not in (0, 1) for base in bases
    )


def infer_sign(expr: sp.Expr) -> int | None:
    """1, -1 or 0 where the assumptions prove it."""
    if expr.is_extended_positive:
        return 1
    if expr.is_extended_negative:
        return -1
    return 0 if expr.is_zero else None


def infer_sign_on_interval(
    expr: sp.Expr, variable: sp.Symbol, lower: sp.Expr, upper: sp.Expr
) -> int | None:
    """The sign that `expr` provably keeps on an open interval."""
    if lower.is_infinite and upper.is_infinite:
        return infer_sign(expr)
    if upper.is_infinite:
        interior_point = lower + _POSITIVE
    elif lower.is_infinite:
        interior_point = upper - _POSITIVE
    else:
        interior_point = (lower + upper * _POSITIVE) / (1 + _POSITIVE)
    substituted = expr.xreplace({variable: interior_point})
    sign = infer_sign(substituted)
    if sign is None and expr.is_rational_function(variable) and bound_degree(expr) <= 6:
        numerator, denominator = substituted.as_numer_denom()
        return infer_sign(numerator.expand() / denominator)
    return sign


def refine_on_interval(
    expr: sp.Expr, variable: sp.Symbol, lower: sp.Expr, upper: sp.Expr
) -> sp.Expr:
    """Resolve each abs, sign, min, max and condition that takes one case on the interval."""

    def infer_local_sign(argument: sp.Expr) -> int | None:
        return infer_sign_on_interval(argument, variable, lower, upper)

    def resolve_node(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.Abs | sp.sign | sp.Heaviside) and (
            known := infer_local_sign(node.args[0])
        ):
            return known * node.args[0] if isinstance(node, sp.Abs) else node.func(known)
        if isinstance(node, sp.Max | sp.Min) and len(node.args) == 2:
            first, second = node.args
            if known := infer_local_sign(first - second):
                return first if (known > 0) == isinstance(node, sp.Max) else second
        if node.is_Relational and (known := infer_local_sign(node.lhs - node.rhs)):
            return node.func(known, 0)
        return node

    case_types = (sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min, sp.Rel)
    return expr.replace(
        lambda node: isinstance(node, case_types) and node.has(variable), resolve_node
    )


def use_real_roots(expr: sp.Expr) -> sp.Expr:
    """Make odd roots the real ones: SymPy's cube root of a negative number is complex."""

    def is_odd_root(node: sp.Basic) -> bool:
        fractional = node.is_Pow and node.exp.is_Rational and node.exp.q > 1
        return fractional and node.exp.q % 2 == 1 and not node.base.is_nonnegative

    def make_real(root: sp.Pow) -> sp.Expr:
        return sp.sign(root.base) ** (root.exp.p % 2) * sp.Abs(root.base) ** root.exp

    return expr.replace(is_odd_root, make_real)


def find_zeros(expr: sp.Expr, variable: sp.Symbol) -> list[sp.Expr]:
    """The real zeros of a linear form, or of a small polynomial with numeric coefficients."""
    if not expr.is_polynomial(variable) or bound_degree(expr) > MAX_ROOT_DEGREE:
        return []
    slope = expr.diff(variable)
    if not slope.has(variable):
        return [] if slope == 0 else [-expr.xreplace({variable: 0}) / slope]
    polynomial = sp.Poly(expr, variable)
    if not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
        return []
    return list(dict.fromkeys(polynomial.real_roots()))


def find_switching_functions(expr: sp.Expr, *variables: sp.Symbol) -> set[sp.Expr]:
    """The expressions at whose zeros `expr` changes from one formula to another."""
    result = {node.args[0] for node in expr.atoms(sp.Abs, sp.sign, sp.Heaviside)}
    result |= {node.lhs - node.rhs for node in expr.atoms(sp.Rel)}
    for node in expr.atoms(sp.Max, sp.Min):
        result |= {a - b for i, a in enumerate(node.args) for b in node.args[:i]}
    return {switch for switch in result if switch.has(*variables)}


def find_kinks(expr: sp.Expr, variable: sp.Symbol) -> set[sp.Expr]:
    """The known points at which `expr` changes from one formula to another."""
    result = set()
    for switch in find_switching_functions(expr, variable):
        # |z| - c, as in a density with a flat top, is linear on each side of its own kink.
        inner = switch.atoms(sp.Abs)
        for side in (1, -1) if inner else (1,):
            result.update(
                find_zeros(switch.xreplace({a: side * a.args[0] for a in inner}), variable)
            )
    return result


def find_breakpoints(expr: sp.Expr, variable: sp.Symbol) -> set[sp.Expr]:
    """The known points at which `expr` may kink, vanish, change sign or be unbounded."""
    inner = {node.base for node in expr.atoms(sp.Pow)} | {n.args[0] for n in expr.atoms(sp.log)}
    inner |= {n.args[0] - 1 for n in expr.atoms(sp.log)} | set(sp.Mul.make_args(expr))
    candidates = (part for part in inner if part.has(variable) and not part.is_positive)
    return find_kinks(expr, variable).union(*(find_zeros(part, variable) for part in candidates))
