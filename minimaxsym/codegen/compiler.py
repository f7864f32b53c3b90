"""The driver for expressions: base densities, priors, likelihoods and transforms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

import sympy as sp

from minimaxsym.codegen.emission import emit_function
from minimaxsym.codegen.evaluator import evaluate_constant
from minimaxsym.codegen.expressions import ExpressionLowering
from minimaxsym.codegen.nodes import create_variable
from minimaxsym.codegen.program import Program
from minimaxsym.codegen.targets.numpy import CompiledFunction
from minimaxsym.errors import MinimaxError
from minimaxsym.families.transform import Transform
from minimaxsym.numerics.transform import IDENTITY_TRANSFORM, NumericTransform
from minimaxsym.symbols import x, y

type ExpressionOutput = Literal["value", "sign", "log_abs", "fast_log_abs"]

ENTRY_NAME = "evaluate_expression"


def compile_expression(
    expr: sp.Expr, arguments: Sequence[sp.Symbol], output: ExpressionOutput = "value"
) -> CompiledFunction:
    """A function of one array for each of `arguments`.

    "sign" and "log_abs" are safe from overflow. "fast_log_abs" is the sum of the logs of the
    factors, each of which can overflow.
    """
    return CompiledFunction(lower_expression(expr, arguments, output, Program()), ENTRY_NAME)


def compile_transform(
    transform: Transform, image: tuple[sp.Expr, sp.Expr] = (-sp.oo, sp.oo)
) -> NumericTransform:
    """The numeric form of a transform onto `image`, whose constants have values."""
    endpoints = transform.lower, transform.upper, *image
    lower, upper, x_lower, x_upper = (evaluate_constant(endpoint, {}) for endpoint in endpoints)
    if transform.is_identity:
        return replace(IDENTITY_TRANSFORM, lower=lower, upper=upper)
    return NumericTransform(
        str(transform.formula),
        compile_expression(transform.formula, [y]),
        compile_expression(transform.jacobian, [y], "log_abs"),
        None if transform.inverse is None else compile_expression(transform.inverse, [x]),
        lower,
        upper,
        transform.increasing,
        (x_lower, x_upper),
    )


def lower_expression(
    expr: sp.Expr, arguments: Sequence[sp.Symbol], output: ExpressionOutput, program: Program
) -> Program:
    """Emit the function `ENTRY_NAME` into `program`. No name of a user's symbol reaches it."""
    if missing := expr.free_symbols - set(arguments):
        raise MinimaxError(f"the constant {min(map(str, missing))} is missing: give its value")
    parameters = [*map(_get_parameter, range(len(arguments)))]
    lowering = ExpressionLowering(dict(zip(arguments, parameters, strict=True)))
    match output:
        case "value":
            result = lowering.lower_value(expr)
        case "fast_log_abs":
            result = lowering.lower_fast_log_abs(expr)
        case "sign" | "log_abs":
            result = getattr(lowering.lower_signed_log(expr), output)
    emit_function(program, ENTRY_NAME, parameters, result)
    return program


@cache
def _get_parameter(index: int) -> sp.Dummy:
    return create_variable(f"v{index}")
