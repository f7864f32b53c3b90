"""The factors of a formula's terms, such as `log(x)`. They are interpreted, never run as code."""

import ast
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.variables import (
    CategoricalColumn,
    Column,
    Columns,
    find_name,
    require_finite,
)

MAX_NODES = 200
MAX_DEGREE = 20

_FUNCTIONS: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "tan")
} | {"I": np.positive}
_INCREASING_FUNCTIONS = {np.log, np.log2, np.log10, np.log1p, np.exp, np.sqrt, np.positive}
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_ENCODINGS = {"C": "C", "factor": "C", "as_factor": "C"} | {
    name: name for name in ("poly", "scale", "center")
}


@dataclass(frozen=True)
class ColumnReference:
    """A column of the data, by name."""

    name: Hashable


@dataclass(frozen=True)
class UfuncCall:
    """A NumPy function of columns, numbers and other calls."""

    function: Callable[..., Array]
    arguments: tuple[FactorExpression, ...]


type FactorExpression = ColumnReference | UfuncCall | float


@dataclass(frozen=True)
class FormulaFactor:
    """A value computed from each row, and its encoding as columns of the design."""

    label: str
    expression: FactorExpression
    encoding: str = ""  # "C", "poly", "scale" or "center"
    degree: int = 1

    @classmethod
    def from_column(cls, name: Hashable) -> FormulaFactor:
        return cls(str(name), ColumnReference(name))

    def is_column(self, name: object) -> bool:
        """Whether it is the column of this name, unchanged."""
        expression = self.expression
        is_reference = isinstance(expression, ColumnReference) and expression.name == name
        return is_reference and not self.encoding

    @property
    def variables(self) -> list[Hashable]:
        """The names of the columns that it reads."""
        return _list_variables(self.expression)

    @property
    def is_increasing(self) -> bool:
        """Whether it is known to increase with the only column that it reads."""
        return _is_increasing(self.expression)

    def evaluate(self, columns: Columns) -> Column:
        """Its value in each row."""
        if isinstance(self.expression, ColumnReference):
            return columns[self.expression.name]
        with np.errstate(all="ignore"):
            return require_finite(_evaluate_expression(self.expression, columns), self.label)

    def evaluate_numeric(self, columns: Columns) -> Array:
        """Its value in each row, which must be a number, as floats."""
        column = self.evaluate(columns)
        if isinstance(column, CategoricalColumn):
            example = "".join(f" such as {level!r}" for level in column.levels[:1])
            raise MinimaxError(f"{self.label} must be numbers, not text or categories{example}.")
        return column.astype(float, copy=False)


def parse_factor(source: str, names: Mapping[str, Hashable]) -> FormulaFactor:
    """Parse a call in a formula. `names` maps a placeholder identifier to each column's name."""

    def restore_names(text: str) -> str:
        return re.sub(r"\w+", lambda word: quote(word[0]), text)

    def quote(word: str) -> str:
        name = str(names.get(word, word))
        return name if word not in names or name.isidentifier() else f"`{name}`"

    def convert_call(function: np.ufunc, *arguments: ast.expr) -> UfuncCall:
        return UfuncCall(function, tuple(map(convert_node, arguments)))

    def convert_node(node: ast.expr) -> FactorExpression:
        match node:
            case ast.Constant(value=int(number) | float(number)) if abs(number) < 1e308:
                return float(number)
            case ast.Name(id="pi") if "pi" not in names.values():
                return np.pi
            case ast.Name(id=name):
                return ColumnReference(find_name(names.get(name, name), list(names.values())))
            case ast.Attribute() if ast.unparse(node) in names.values():
                return ColumnReference(ast.unparse(node))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in _OPERATORS
            ):
                return convert_call(_OPERATORS[type(op)], left, right)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return convert_call(_OPERATORS[type(sign)], operand)
            case ast.Call(ast.Name(id=name), [argument], []) if name in _FUNCTIONS:
                return convert_call(_FUNCTIONS[name], argument)
        raise MinimaxError(
            f"A formula cannot hold {restore_names(ast.unparse(node))[:60]}. Use columns, numbers, "
            f"arithmetic, comparisons, {', '.join(_FUNCTIONS)}, and around a whole factor C, poly, "
            "scale or center."
        )

    label = restore_names(source)
    # As in R, ^ is a power, and a name may hold dots.
    source = re.sub(r"\bas\.factor\b", "as_factor", source).replace("^", "**")
    root = ast.parse(re.sub(r"\b(np|numpy)\.(?=\w+\()", "", source), mode="eval").body
    if sum(1 for _ in ast.walk(root)) > MAX_NODES:
        raise MinimaxError(f"{label[:60]}… has over {MAX_NODES} parts. Make it a column instead.")
    encoding, degree = "", 1
    if isinstance(root, ast.Call) and ast.unparse(root.func) in _ENCODINGS:
        encoding = _ENCODINGS[ast.unparse(root.func)]
        root, degree = _unpack_encoding(root, encoding, label)
    factor = FormulaFactor(label, convert_node(root), encoding, degree)
    if not factor.variables:
        raise MinimaxError(f"{label} uses no column. Remove it from the formula.")
    return factor


def _unpack_encoding(call: ast.Call, encoding: str, label: str) -> tuple[ast.expr, int]:
    """The argument of C(x), scale(x), center(x) or poly(x, degree), and the degree."""
    options = call.args[1:] + [keyword.value for keyword in call.keywords]
    if call.args and all(keyword.arg == "degree" for keyword in call.keywords):
        match encoding, options:
            case "poly", [ast.Constant(value=int(degree))] if 1 <= degree <= MAX_DEGREE:
                return call.args[0], degree
            case _, []:
                return call.args[0], 1
    poly_usage = f"poly(x, degree), with a degree from 1 to {MAX_DEGREE}"
    usage = poly_usage if encoding == "poly" else f"{encoding}(x)"
    raise MinimaxError(f"Cannot read {label}. Write {usage}.")


def _is_increasing(expression: FactorExpression) -> bool:
    match expression:
        case UfuncCall(function, (argument,)) if function in _INCREASING_FUNCTIONS:
            return _is_increasing(argument)
        case UfuncCall(np.add | np.subtract, (argument, float())):
            return _is_increasing(argument)
        case UfuncCall(np.multiply | np.divide, (argument, float(factor))) if factor > 0:
            return _is_increasing(argument)
    return isinstance(expression, ColumnReference)


def _list_variables(expression: FactorExpression) -> list[Hashable]:
    if isinstance(expression, UfuncCall):
        return [name for argument in expression.arguments for name in _list_variables(argument)]
    return [expression.name] if isinstance(expression, ColumnReference) else []


def _evaluate_expression(expression: FactorExpression, columns: Columns) -> Array:
    if isinstance(expression, UfuncCall):
        arguments = (_evaluate_expression(argument, columns) for argument in expression.arguments)
        return expression.function(*arguments) * 1.0
    if not isinstance(expression, ColumnReference):
        return np.array(expression)
    if isinstance(column := columns[expression.name], CategoricalColumn):
        raise MinimaxError(
            f"Column {expression.name} holds text or categories, so it cannot be computed with."
        )
    return column.astype(float, copy=False)
