"""The name of a closed q*, with numbers for its parameters."""

from collections.abc import Sequence
from typing import NamedTuple

lazy import sympy as sp

from minimaxsym.numerics.precision import Context, Multiprecision, PreciseFunction
lazy from minimaxsym.symbolic.steps import Phrase


class _Parameter(NamedTuple):
    function: PreciseFunction
    is_exact: bool  # if so, a whole number is written in full


class NameTemplate:
    """A name as a function of `arguments`, of which the first `integer_count` are whole numbers."""

    def __init__(self, name: Phrase, arguments: Sequence[sp.Expr], integer_count: int = 1) -> None:
        self._texts, formulas = name.template.split("{}"), map(sp.S, name.formulas)
        self._parameters = [
            _Parameter(
                PreciseFunction(f, arguments), f.free_symbols <= set(arguments[:integer_count])
            )
            if f.free_symbols <= set(arguments)
            else str(f)
            for f in formulas
        ]

    def fill_parameters(self, context: Context, values: Sequence[Multiprecision]) -> str:
        numbers = [
            p
            if isinstance(p, str)
            else _format_number(context, p.function(context, *values), p.is_exact)
            for p in self._parameters
        ]
        return "".join(text + n for text, n in zip(self._texts, [*numbers, ""], strict=True))


def _format_number(context: Context, number: Multiprecision, is_exact: bool) -> str:
    if (
        is_exact
        and abs(number) < 1e40
        and abs(number - (whole := context.nint(number))) < 1e-45 * abs(number)
    ):
        return str(int(whole))
    in_range = not number or 1e-300 < abs(number) < 1e300
    return f"{float(number):.6g}" if in_range else str(sp.Float(number, 6))
