"""The mpmath target, for programs whose numbers are not inlined as floats."""

import ast
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from minimaxsym.codegen.library.primitives import SCALAR_PRIMITIVES
from minimaxsym.codegen.program import Program, find_callees, print_function
from minimaxsym.numerics.precision import Context, ExpressionEvaluator, Multiprecision

_SYMPY_NAMES = {"abs": "Abs", "min": "Min", "max": "Max", "pow": "Pow"}
_SYMPY_NAMES |= {"signum": "sign", "tgamma": "gamma"}


def load_functions(
    program: Program, names: Iterable[str], context: Context, overrides: Mapping[str, object]
) -> dict[str, Any]:
    """The functions at the context's present precision. `overrides` replace names in them."""
    evaluator = ExpressionEvaluator(context)
    # The library's series for these stop at double precision.
    namespace: dict[str, Any] = {
        "lgamma": lambda x: context.re(context.loggamma(x)),
        "kve": lambda nu, z: context.besselk(nu, z) * context.exp(z),
        "ive": lambda nu, z: context.besseli(nu, z) * context.exp(-abs(z)),
        **{"inf": context.inf, "nan": context.nan, "int": int, **overrides},
    }
    functions = program.link_functions(names, {*SCALAR_PRIMITIVES, *_SYMPY_NAMES, *namespace})
    for callee in find_callees(functions.values()).keys() - functions - namespace.keys():
        sympy_name = _SYMPY_NAMES.get(callee, callee.removeprefix("sympy_"))
        namespace[callee] = partial(evaluator.apply_function, sympy_name)
    namespace |= {key: evaluator(expr) for expr, key in program.constants.items()}
    tree = ast.parse("\n".join(map(print_function, functions.values())))
    tree = _DivisionRewriter().visit(tree) if "divide" in overrides else tree
    exec(compile(ast.fix_missing_locations(tree), "<minimaxsym mpmath>", "exec"), namespace)
    return namespace


def build_real_primitives(context: Context) -> dict[str, Callable[..., Multiprecision]]:
    """Functions that give NaN or an infinity where IEEE arithmetic does, and never raise."""
    inf, nan, convert = context.inf, context.nan, context.convert
    huge, tiny = convert(1e30), context.eps

    def compute_log1p(x: Multiprecision) -> Multiprecision:
        if (size := abs(x)) < tiny:
            return x
        return compute_log(context.fadd(1, x, exact=size < 1))

    def compute_log(x: Multiprecision) -> Multiprecision:
        return context.ln(x) if x >= 0 else nan

    def compute_exp(x: Multiprecision) -> Multiprecision:
        return context.exp(x * inf if abs(x) > huge else x)

    def compute_beta_logcdf(
        a: Multiprecision, b: Multiprecision, s: Multiprecision
    ) -> Multiprecision:
        if s > (mean := context.ln(convert(a) / b)):
            return compute_log1p(
                -context.exp(compute_beta_logcdf(b, a, min(-s, -mean - tiny * 1e3)))
            )
        return compute_log(context.betainc(a, b, 0, 1 / (1 + compute_exp(-s)), regularized=True))

    def compute_gamma_logit(a: Multiprecision, s: Multiprecision) -> Multiprecision:
        is_upper = (x := compute_exp(s)) > a
        tail = context.gammainc(a, *((x, inf) if is_upper else (0, x)), regularized=True)
        return (compute_log1p(-tail) - compute_log(tail)) * (1 if is_upper else -1)

    return {
        "divide": lambda a, b: convert(a) / b if b else a * inf,
        "min": lambda a, b: a if a < b or a != a else b,
        "max": lambda a, b: a if a > b or a != a else b,
        "abs": abs,
        "copysign": lambda a, b: -abs(a) if b < 0 else abs(a),
        "sqrt": lambda x: context.sqrt(x) if x >= 0 else nan,
        "exp": compute_exp,
        "log": compute_log,
        "log1p": compute_log1p,
        "compute_normal_logsf": lambda z: compute_log(context.ncdf(-min(z, huge))),
        "compute_beta_logcdf": compute_beta_logcdf,
        "compute_beta_logpdf": lambda a, b, s: (
            a * s - (a + b) * compute_log1p(compute_exp(s)) - context.ln(context.beta(a, b))
        ),
        "compute_student_logsf": lambda df, _, s: (
            compute_beta_logcdf(df / 2, 0.5, -s) - context.ln2
        ),
        "compute_gamma_logit": compute_gamma_logit,
    }


def build_precision_settings(context: Context, digits: int) -> dict[str, object]:
    """The library's tolerances and rules, for results with this many digits."""
    tolerance, order = context.mpf(10) ** -(digits + 2), 4 * max(digits, 8)
    fine, coarse = (_compute_weights(context, n) for n in (order, order // 2))
    nodes = (context.sinpi(context.mpf(j) / (2 * order)) ** 2 for j in range(order + 1))
    return {
        "TOLERANCE": tolerance,
        "ROOT_TOLERANCE": tolerance,
        "ROUNDING_ERROR": 50 * context.eps,
        "NARROW_LOGIT": context.sqrt(tolerance),
        "GRID_SIZE": 3 * digits + 10,
        "GRID_STEP": context.mpf(3.5) / (digits + 4),
        "GRID_GROWTH": context.mpf(1) / (40 * digits + 200),
        "GRID_TOLERANCE": context.sqrt(tolerance),
        "PANEL_RULE": [
            (min(max(node, tolerance), 1 - tolerance), fine[j], 0 if j % 2 else coarse[j // 2])
            for j, node in enumerate(nodes)
        ],
    }


def _compute_weights(context: Context, order: int) -> list[Multiprecision]:
    """Those of the Clenshaw-Curtis rule on (0, 1)."""
    cosines = [context.cospi(context.mpf(2 * j) / order) for j in range(order)]
    factors = [
        context.mpf(2 - (2 * k == order)) / (4 * k * k - 1) for k in range(1, order // 2 + 1)
    ]
    return [
        (1 - context.fdot((f, cosines[k * j % order]) for k, f in enumerate(factors, 1)))
        / (order * (2 if j in (0, order) else 1))
        for j in range(order + 1)
    ]


class _DivisionRewriter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Div):
            return node
        return ast.Call(ast.Name("divide", ast.Load()), [node.left, node.right])
