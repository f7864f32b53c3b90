"""The meaning of a formula's tree, as a SymPy expression in the names that are in scope."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce

import sympy as sp

from minimaxsym.checker import nodes
from minimaxsym.checker.nodes import INDEX, Branch, build_node, hold_function, y
from minimaxsym.checker.schema import RejectedError
from minimaxsym.checker.syntax import Tree, parse_text

type Interval = tuple[sp.Expr, sp.Expr]

COMPONENT = sp.Dummy("component", real=True)  # coordinate INDEX of the vector y
DESIGN_ROW = sp.Dummy("row", real=True)
Gamma = hold_function(sp.gamma)

_MAX_OPERANDS = 8  # of min, max, and, or
_UNARY = ("exp", "log", "sin", "cos", "atan", "sinh", "cosh", "tanh", "asinh", "erf", "erfc")
_BINARY = ("besseli", "besselk", "lowergamma", "uppergamma")
_FUNCTIONS: dict[tuple[str, int], Callable[..., sp.Expr]] = {
    **{(name, 1): getattr(sp, name) for name in _UNARY},
    **{(name, 2): hold_function(getattr(sp, name)) for name in _BINARY},
    ("sqrt", 1): sp.sqrt,
    ("tan", 1): lambda value: sp.sin(value) / sp.cos(value),
    ("atanh", 1): lambda value: (sp.log(1 + value) - sp.log(1 - value)) / 2,
    ("abs", 1): lambda value: Branch(value, -value, 0, value),
    ("sign", 1): lambda value: Branch(value, -1, 0, 1),
    ("gamma", 1): Gamma,
    ("factorial", 1): lambda value: Gamma(value + 1),
    ("beta", 2): lambda a, b: Gamma(a) * Gamma(b) / Gamma(a + b),
    ("hyper", 3): nodes.Kummer,
}
_EXTREMES = {"min": nodes.build_minimum, "max": nodes.build_maximum}
_SAMPLE_REDUCTIONS = {
    "sum": nodes.Total,
    "min": nodes.Minimum,
    "max": nodes.Maximum,
    "product": nodes.SampleProduct,
}
# Whether a relation holds where its left side is below, equal to and above its right side.
_TRUTH_VALUES = {
    "<": (True, False, False),
    "<=": (True, True, False),
    "=": (False, True, False),
    "!=": (True, False, True),
    ">=": (False, True, True),
    ">": (False, False, True),
}
_NUMBERS = {"e": sp.E, "pi": sp.pi}
_INFINITE_ENDS = {"-oo": -sp.oo, "oo": sp.oo}


@dataclass(frozen=True, eq=False)
class Scope:
    """What a formula may use: `names`, and the reductions and vector functions in `notation`."""

    names: Mapping[str, sp.Expr] = field(default_factory=dict)
    notation: tuple[str, ...] = ()

    def declare_names(self, pairs: Iterable[tuple[str, sp.Expr]]) -> Scope:
        """The scope with more names, none of which may be in use."""
        names = dict(self.names)
        for name, value in pairs:
            if name in names or name in _NUMBERS or not name.isidentifier():
                raise RejectedError(f"the name {name!r:.40} is invalid or is already in use")
            names[name] = value
        return replace(self, names=names)

    def bind_names(self, names: Mapping[str, sp.Expr]) -> Scope:
        """The scope in which `names` hide any earlier meanings."""
        return replace(self, names={**self.names, **names})

    def allow_notation(self, *names: str) -> Scope:
        return replace(self, notation=(*self.notation, *names))

    def read_formula(self, text: str) -> sp.Expr:
        return self.evaluate_tree(parse_text(text))

    def read_formulas(self, texts: Mapping[str, str], keys: Sequence[str]) -> list[sp.Expr]:
        """The formulas of a mapping that has exactly these `keys`."""
        if sorted(texts) != sorted(keys):
            raise RejectedError(f"expected the fields {', '.join(keys)}, not {[*texts]!r:.60}")
        return [self.read_formula(texts[key]) for key in keys]

    def read_interval(self, ends: Sequence[str]) -> Interval:
        if len(ends) != 2 or ends[0] == "oo" or ends[1] == "-oo":
            raise RejectedError(f"{ends!r:.60} is not a lower and an upper end")
        lower, upper = (_INFINITE_ENDS.get(end) or self.read_formula(end) for end in ends)
        return lower, upper

    def read_inequality(self, text: str) -> sp.Expr:
        """The expression that a strict inequality states to be positive."""
        match parse_text(text):
            case (">", larger, smaller) | ("<", smaller, larger):
                return self.evaluate_tree(larger) - self.evaluate_tree(smaller)
        raise RejectedError(f"the condition {text!r:.60} is not a strict inequality")

    def evaluate_tree(self, tree: Tree) -> sp.Expr:
        value = nodes.check_size(self._build_value(tree))
        if value.is_Atom and not (value.is_Symbol or value.is_real):
            raise RejectedError(f"a formula has the value {value}, which is not real and finite")
        return value

    def _build_value(self, tree: Tree) -> sp.Expr:
        evaluate = self.evaluate_tree
        match tree:
            case ("number", digits) if len(digits) <= nodes.MAX_DIGITS:
                return sp.Rational(Fraction(digits))
            case ("name", name):
                return self._resolve_name(name)
            case ("+" | "*" as kind, *operands):
                return build_node(sp.Add if kind == "+" else sp.Mul, *map(evaluate, operands))
            case ("-", operand):
                return -evaluate(operand)
            case ("/", operand):
                return 1 / evaluate(operand)
            case ("^", base, exponent):
                return build_node(sp.Pow, evaluate(base), evaluate(exponent))
            case ("if", condition, value, alternative):
                truth = self._evaluate_condition(condition)
                return Branch(truth, 0, evaluate(alternative), evaluate(value))
            case ("call", name, term, ("=", *_) as inner, ("=", *_) as outer):
                return evaluate(("call", name, ("call", name, term, inner), outer))
            case ("call", name, term, ("=", ("name", index), ("..", first, last))):
                return self._evaluate_reduction(name, term, index, evaluate(first), evaluate(last))
            case ("call", "integral", term, ("and", ("name", "a"), ("in", ("name", "b"), region))):
                vectors = self.bind_names({name: sp.Symbol(f"vector {name}") for name in "ab"})
                return self._apply_notation(
                    "integral", vectors.evaluate_tree(term), evaluate(region)
                )
            case ("set", ("name", name), ("<=", left, right)):
                vector = self.bind_names({name: sp.Symbol("vector a")})
                return self._apply_notation("set", *map(vector.evaluate_tree, (left, right)))
            case ("call", name, *arguments):
                return self._apply_function(name, [*map(evaluate, arguments)])
            case ("[", ("name", "Y" | "x" as name), ("name", "i")):
                return self._resolve_name(f"{name}[i]")
            case ("[", ("name", "Y"), ("name", "i"), coordinate):
                return evaluate(("[", tree[:-1], coordinate))
            case ("[", vector, ("name", name)) if self.names.get(name) == INDEX:
                if evaluate(vector) == y:
                    return COMPONENT
            case ("[", array, *slices) if all(item[0] == ":" for item in slices):
                ends = (evaluate(item[1]) for item in slices)
                return self._apply_notation("slice", evaluate(array), *ends)
        raise RejectedError(f"a formula holds {tree[0]!r} where a real value is expected")

    def _resolve_name(self, name: str) -> sp.Expr:
        if name not in self.names and name not in _NUMBERS:
            raise RejectedError(f"a formula uses {name!r:.40}, which is not defined there")
        return self.names[name] if name in self.names else _NUMBERS[name]

    def _evaluate_condition(self, tree: Tree) -> sp.Expr:
        """1 where the condition holds, and 0 elsewhere."""
        kind, *operands = tree
        if kind in _TRUTH_VALUES:
            left, right = map(self.evaluate_tree, operands)
            return Branch(left - right, *map(int, _TRUTH_VALUES[kind]))
        if kind not in ("and", "or") or len(operands) > _MAX_OPERANDS:
            raise RejectedError(f"a condition must be at most {_MAX_OPERANDS} comparisons")
        *others, truth = map(self._evaluate_condition, operands)
        for other in reversed(others):
            truth = Branch(other, 0, 0, truth) if kind == "and" else Branch(other, 0, truth, 1)
        return nodes.check_size(truth)

    def _evaluate_reduction(self, name: str, term: Tree, index: str, *ends: sp.Expr) -> sp.Expr:
        if name not in self.notation or name not in _SAMPLE_REDUCTIONS:
            raise RejectedError(f"a formula holds {name!r:.40} over an index where none may stand")
        if index == "i" and "Y[i]" not in self.names:
            names = {key: value for key, value in self.names.items() if key != "y"}
            names |= {"Y[i]": y, "x[i]": DESIGN_ROW} if "dot" in self.notation else {"Y[i]": y}
            return _SAMPLE_REDUCTIONS[name](replace(self, names=names).evaluate_tree(term), *ends)
        if name == "product" and INDEX not in self.names.values():
            return nodes.IndexProduct(self.bind_names({index: INDEX}).evaluate_tree(term), *ends)
        raise RejectedError(f"a formula holds {name:.40} over {index:.40}, which is not supported")

    def _apply_function(self, name: str, arguments: list[sp.Expr]) -> sp.Expr:
        if name.lower() in _EXTREMES and 2 <= len(arguments) <= 3:
            return reduce(_EXTREMES[name.lower()], arguments)
        if (name, len(arguments)) in _FUNCTIONS:
            return build_node(_FUNCTIONS[name, len(arguments)], *arguments)
        return self._apply_notation(name, *arguments)

    def _apply_notation(self, name: str, *arguments: sp.Expr) -> sp.Expr:
        if name not in self.notation:
            count = len(arguments)
            raise RejectedError(f"a formula uses {name!r:.40} of {count} values, which is unknown")
        return sp.Function(name)(*arguments)
