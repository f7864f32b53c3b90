"""Rewrite a formula to an equal one that reads better in print."""

import sympy as sp

from minimaxsym.symbols import y

type Case = tuple[sp.Expr, list[sp.Basic]]  # a value, and the tests that select it

_NORMAL_CDF = sp.Function("Phi", positive=True)


class GuardedQuotient(sp.Function):
    """A quotient, its divisor, and the value where that is 0. SymPy leaves it inside a sum."""

    is_commutative = True

    def _latex(self, printer: sp.printing.printer.Printer) -> str:
        regular, divisor, limit = self.args
        test = sp.Ne(divisor, 0, evaluate=False)
        return printer._print(sp.Piecewise((regular, test), (limit, True), evaluate=False))


def rewrite_for_display(expr: sp.Basic) -> sp.Basic:
    """Rewrite the nodes from the leaves up. Relations and cases are left unevaluated."""
    if expr.is_Atom or isinstance(expr, sp.MatrixExpr | sp.Indexed):
        return expr
    arguments = tuple(map(rewrite_for_display, expr.args))
    if arguments != expr.args:
        has_bessel = (
            expr.is_Pow and isinstance(expr.base, sp.besselk | sp.Mul) and expr.has(sp.besselk)
        )
        is_evaluated = not isinstance(expr, sp.Rel | sp.Piecewise)
        expr = expr.func(*arguments) if is_evaluated else expr.func(*arguments, evaluate=False)
        if has_bessel and expr.is_Pow:
            return sp.powdenest(sp.expand_power_base(expr, deep=False))
    rewritten = _rewrite_node(expr)
    return expr if rewritten is None else rewritten


def _rewrite_node(node: sp.Basic) -> sp.Expr | None:
    """K_(1/2) by elementary functions, deltas as cases, Φ, (√a)^m, and exp(c log x) as a power."""
    if node.is_Add and len(node.args) == 2 and isinstance(tail := 2 * (1 - node), sp.erfc):
        return _NORMAL_CDF(sp.sqrt(2) * tail.args[0])
    if node.is_Pow and node.base.is_Mul and node.base.is_number and node.base.is_positive:
        is_root = all(f.is_Rational or abs(f.as_base_exp()[1]) == sp.S.Half for f in node.base.args)
        return sp.Pow(node.base**2, node.exp / 2, evaluate=False) if is_root else None
    if isinstance(node, sp.besselk):
        is_elementary = node.order.is_Rational and node.order.q == 2 and abs(node.order) < 3
        return _expand_bessel(abs(node.order), node.argument) if is_elementary else None
    if isinstance(node, sp.Sum):
        if node.function.is_Mul and node.function.as_coeff_Mul()[0] < 0:
            return -sp.Sum(-node.function, *node.limits)
        summand = _split_guarded_quotient(node.function)
        return None if summand is None else sp.Sum(summand, *node.limits)
    if not isinstance(node, sp.exp):
        return None
    logs = [factor for factor in sp.Mul.make_args(node.exp) if isinstance(factor, sp.log)]
    return sp.Pow(logs[0].args[0], node.exp / logs[0], evaluate=False) if len(logs) == 1 else None


def _expand_bessel(order: sp.Rational, argument: sp.Expr) -> sp.Expr:
    degree = int(order)
    terms = (
        sp.factorial(degree + k)
        / (sp.factorial(k) * sp.factorial(degree - k) * (2 * argument) ** k)
        for k in range(degree + 1)
    )
    return sp.sqrt(sp.pi / (2 * argument)) * sp.exp(-argument) * sp.Add(*terms)


def _split_guarded_quotient(summand: sp.Expr) -> sp.Expr | None:
    """(A + δ B) / (s + δ), where δ marks s = 0 and A vanishes there, as the cases A / s and B."""
    if len(deltas := summand.atoms(sp.KroneckerDelta)) != 1:
        return None
    (delta,) = deltas
    divisors = [
        f.base for f in sp.Mul.make_args(summand) if f.is_Pow and f.exp == -1 and f.has(delta)
    ]
    if len(divisors) != 1:
        return None
    limit = (summand * divisors[0]).coeff(delta)
    return GuardedQuotient(
        sp.factor_terms(summand.xreplace({delta: 0})),
        sp.together(divisors[0] - delta).as_numer_denom()[0],
        limit,
    )


def list_cases(expr: sp.Piecewise) -> list[Case]:
    """Disjoint cases, with those outside the support merged into a last one without tests."""
    values = [value for value, _ in expr.args]
    is_exhaustive = expr.args[-1].cond == sp.true
    default = next((v for v in (sp.S.Zero, sp.nan, sp.oo) if v in values), values[-1])
    cases: list[Case] = []
    excluded: list[sp.Basic] = []
    for value, test in expr.args:
        if test.is_Relational and test.rhs.has(y) and not test.lhs.has(y):
            test = test.reversed
        if value != default or not is_exhaustive:
            cases.append((value, _drop_implied([*excluded, test])))
        if test != sp.true:
            excluded.append(_negate_test(test))
    return [*cases, (default, [])] if is_exhaustive else cases


def _negate_test(test: sp.Basic) -> sp.Basic:
    if isinstance(test, sp.And | sp.Or):
        return (sp.Or if isinstance(test, sp.And) else sp.And)(*map(_negate_test, test.args))
    return test.negated if test.is_Relational else ~test


def _drop_implied(tests: list[sp.Basic]) -> list[sp.Basic]:
    """Keep the last bound on each side of a function of y, whose breakpoints are in order."""
    kept: dict[object, sp.Basic] = {}
    for test in tests:
        is_bound = isinstance(test, sp.Lt | sp.Le | sp.Gt | sp.Ge)
        if is_bound and test.lhs.has(y) and not test.rhs.has(y):
            kept[test.lhs, isinstance(test, sp.Lt | sp.Le)] = test
        elif test != sp.true:
            kept[test] = test
    return list(kept.values())
