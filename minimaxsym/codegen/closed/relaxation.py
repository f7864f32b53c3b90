"""Faster forms of a log density, for long arrays of points.

A log density needs a small absolute error only, so cheaper logarithms serve unless a large factor
multiplies them. Each rewrite has a gain: a bound on the absolute error that it adds, in ulps of 1.
"""

import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.nodes import call

MAX_ERROR_GAIN = 400.0  # keeps the added error near 1e-13 at most

type Relaxation = tuple[sp.Expr, sp.Expr]


def relax_precision(expr: sp.Expr, point: sp.Dummy) -> Relaxation:
    """The expression with cheap, unguarded logarithms of the point, and their error gain."""
    relaxed = _relax_node(expr, point) if expr.has(point) else None
    return relaxed if relaxed and relaxed[1] != 0 else (expr, sp.S.Zero)


def _relax_node(expr: sp.Expr, point: sp.Dummy) -> Relaxation | None:
    if expr.is_Add:
        terms, gains = zip(*(relax_precision(term, point) for term in expr.args), strict=True)
        return sp.Add(*terms), sp.Add(*gains)
    if expr.is_Mul:
        factor, varying = expr.as_independent(point, as_Add=False)
        if varying.is_Mul:
            return None
        value, gain = relax_precision(varying, point)
        return sp.Add(*(factor * t for t in sp.Add.make_args(value))), call("abs", factor) * gain
    if expr.func in (nodes.guard, nodes.group):
        return relax_precision(expr.args[0], point)
    if _is_call(expr, "log1p"):
        value, gain = _relax_exponential(expr.args[0], point)
        # libm branches near 1, and a mispredicted branch doubles the cost.
        return call("log", 2 + 2 * value) - sp.log(2), 2 + gain
    magnitude = point if point.is_positive else call("abs", point)
    for base in (f.args[0] for f in expr.atoms(sp.Function) if _is_call(f, "min")):
        if expr == nodes.build_log_ratio(base, magnitude, nodes.group(magnitude - base)):
            return call("log", magnitude / base), sp.Integer(2)
    return None


def _relax_exponential(product: sp.Expr, point: sp.Dummy) -> Relaxation:
    """For a positive multiple of an exponential; the gain is that of its relative error."""
    factor, varying = product.as_independent(point, as_Add=False)
    if not (factor.is_positive and _is_call(varying, "exp")):
        return product, sp.S.Zero
    power, gain = relax_precision(varying.args[0], point)
    return factor * call("exp", power), gain


def _is_call(expr: sp.Expr, name: str) -> bool:
    return expr.func.__name__ == name


def hoist_invariants(expr: sp.Expr, point: sp.Dummy) -> tuple[dict[sp.Expr, sp.Dummy], sp.Expr]:
    """Replace what does not depend on the point by variables, and each guard by `flag_overflow`."""
    invariants: dict[sp.Expr, sp.Dummy] = {}

    def visit_node(node: sp.Expr) -> sp.Expr:
        if nodes.is_constant(node) or node == point:
            return node
        if not node.has(point):
            return invariants.setdefault(node, nodes.create_variable(f"c{len(invariants)}"))
        if node.func == nodes.guard:
            return call("flag_overflow", visit_node(node.args[0]))
        if node.is_Add or node.is_Mul:
            invariant, varying = node.as_independent(point, as_Add=node.is_Add)
            return node.func(*map(visit_node, (invariant, *node.func.make_args(varying))))
        return node.func(*map(visit_node, node.args))

    return invariants, visit_node(expr)
