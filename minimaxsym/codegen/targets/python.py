"""The standalone Python target: the NumPy target's functions, with the helpers that they call."""

import ast
import inspect
import re

from minimaxsym.codegen.library.primitives import QUADRATURE_RULES
from minimaxsym.codegen.targets.numpy import (
    ARRAY_PRIMITIVES,
    print_array_function,
    print_array_primitives,
)
from minimaxsym.codegen.targets.unit import ExportUnit, find_rules, format_comment, format_items
from minimaxsym.numerics import vectorize

PRIMITIVES = ARRAY_PRIMITIVES

_USAGE = """\
state = {0}_update({0}_init(), observations); then {0}_logpdf(state, y) and the rest,
for a number or an array. Results are NaN wherever they cannot be computed to 1e-8.
{1}
Code lengths are in bits. It needs NumPy and SciPy."""

_UPDATE_STATISTICS = """\
        for row in {rows}:
            values = append_row(state, *row){create}
            vars(state).update(zip({names}, map(np.float64, values)))"""

_LINE_FUNCTIONS = '''\
def {prefix}_update_censored(state, lower, upper):
    """The state after observations that lie between lower and upper, which may be infinite."""
    bounds = np.array(np.broadcast_arrays(lower, upper), float).reshape(2, -1)
    lower, upper = bounds
    state = SimpleNamespace(**vars(state))
    if not lower.size:
        return state
    with np.errstate(all="ignore"):
        if not np.all(is_valid := check_bounds(lower, upper)):
            ends = dict.fromkeys(map(str, bounds[:, np.argmin(is_valid)]))
            raise ValueError(f"this family cannot produce the value {{' to '.join(ends)}}")
{update}
        origins = np.atleast_1d(choose_origin(state, lower, upper))
        state.origin = origins[np.argmax(check_value(origins))]
        rows = np.sort(np.broadcast_to(transform_value(bounds, state.origin), bounds.shape), 0)
    is_informative = np.isfinite(rows).any(0)
    state.censored = state.censored + np.count_nonzero(is_informative & (lower != upper)){limit}
    rows = np.hstack([(state.lower, state.upper), rows[:, is_informative]])
    state.lower, state.upper = rows[:, np.argsort(select_point(*rows), kind="stable")]
    state.size = len(state.lower)
    return state

def {prefix}_update(state, values):
    """The state after one more value, or several."""
    return {prefix}_update_censored(state, values, values)

def evaluate_points(evaluate, state, y):
    with np.errstate(all="ignore"):
        values = call_in_blocks(evaluate, BLOCK_SIZE, state, np.asarray(y, float)){check}
    return values'''

_LIMIT = """
    if not state.censored and state.size >= {0}_CAPACITY:
        return state"""

_CHECK = """
        if np.isnan(values).any() and np.isnan(compute_log_normalizer(state)):
            raise ValueError("the data are too few, too tied or too far apart for this family")"""

_ROW_FUNCTIONS = '''\
def split_columns(*arguments):
    """The columns of arguments whose last axis, if they are vectors, runs along a row."""
    columns = []
    for value, size in zip(arguments, {sizes}):
        value = np.asarray(value, float)
        if size > 1 and value.shape[-1:] != (size,):
            raise ValueError(f"expected rows of {{size}} values, not the shape {{value.shape}}")
        is_row = size > 1 or (size == 1 and value.ndim == 2 and value.shape[1] == 1)
        columns += list(np.moveaxis(value, -1, 0)) if is_row else [value]
    return np.broadcast_arrays(*columns)

def {prefix}_update(state, {names}):
    """The state after one more row, or several."""
    state, columns = SimpleNamespace(**vars(state)), [c.ravel() for c in split_columns({names})]
    with np.errstate(all="ignore"):
        if not np.all(is_valid := check_value(*columns)):
            row = [float(column[np.argmin(is_valid)]) for column in columns]
            raise ValueError(f"this family cannot produce the row {{row}}")
{update}
    return state

def evaluate_points(evaluate, state, *arguments):
    with np.errstate(all="ignore"):
        return call_in_blocks(evaluate, BLOCK_SIZE, state, *split_columns(*arguments))'''


def print_source(unit: ExportUnit) -> str:
    primitives = print_array_primitives(unit.functions)
    definitions = [
        f"{name} = [\n{format_items(map(repr, QUADRATURE_RULES[name]))}\n]"
        for name in find_rules(unit.functions)
    ]
    definitions += (
        f"{name} = np.array([\n{format_items(map(repr, values))}\n])"
        for name, values in unit.tables.items()
    )
    definitions += [*map(print_array_function, unit.functions.values()), *_print_public(unit)]
    # Names that depend on the family take its prefix, so that exports can share a namespace.
    private = [*unit.functions, *unit.tables, "evaluate_points", "split_columns"]
    names = {name: f"_{unit.prefix}_{name}" for name in private}
    names |= {
        name: text if text.isidentifier() or text.startswith("np.") else f"({text})"
        for name, text in primitives.items()
    }
    calls = re.compile(
        rf"(?<![\w.])({'|'.join(private)})\b|(?<![\w.])({'|'.join(primitives)})(?=\()"
    )
    code = calls.sub(lambda match: names[match[0]], "\n\n".join(definitions))
    imports = [
        "from math import inf, nan",
        "from types import SimpleNamespace",
        "",
        "import numpy as np",
    ]
    imports += ["import scipy.special"] * ("scipy." in code)
    failure = (
        "They are NaN too until the data determine q*."
        if unit.is_closed
        else "Data that are too few or too tied raise ValueError."
    )
    heading = format_comment(f"{unit.heading}\n\n{_USAGE.format(unit.prefix, failure)}", "#")
    return "\n\n".join([f"{heading}\n\n{'\n'.join(imports)}", *_print_helpers(code), code]) + "\n"


def _print_helpers(code: str) -> list[str]:
    """The definitions in `vectorize` that the code reaches, without annotations."""
    nodes = {}
    for node in ast.parse(inspect.getsource(vectorize)).body:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                nodes[name] = node
        for function in (n for n in ast.walk(node) if isinstance(n, ast.FunctionDef)):
            function.returns = None
            for argument in (n for n in ast.walk(function.args) if isinstance(n, ast.arg)):
                argument.annotation = None
    reached: dict[str, str] = {}
    while new := nodes.keys() & set(re.findall(r"\w+", code)) - reached.keys():
        reached |= {name: ast.unparse(nodes[name]) for name in new}
        code = "\n".join(reached.values())
    return [reached[name] for name in nodes if name in reached]


def _print_public(unit: ExportUnit) -> list[str]:
    prefix, names = unit.prefix, ", ".join(unit.inputs or "y")
    items = [f"{name}=np.float64({float(value)!r})" for name, value in unit.fields.items()]
    rows = "zip(*columns)" if unit.inputs else "lower[lower == upper, None]"
    create = "" if unit.inputs else " if state.m else create_row(*row)"
    update = _UPDATE_STATISTICS.format(rows=rows, create=create, names=unit.statistics)
    parts = []
    if unit.inputs:
        sizes = list(unit.inputs.values())
        parts.append(_ROW_FUNCTIONS.format(prefix=prefix, names=names, sizes=sizes, update=update))
    else:
        items.append(f"size={len(unit.rows)}")
        for index, name in enumerate(("lower", "upper")):
            values = format_items((repr(row[index]) for row in unit.rows), 12)
            items.append(f"{name}=np.array([\n{values}])" if unit.rows else f"{name}=np.zeros(0)")
        count = "        state.m = state.m + np.count_nonzero(lower == upper)"
        if unit.is_closed:
            comment = "Up to this many values are kept, in case a censored one follows."
            parts.append(f"{prefix.upper()}_CAPACITY = 10000  # {comment}")
        parts.append(
            _LINE_FUNCTIONS.format(
                prefix=prefix,
                update=update if unit.is_closed else count,
                limit=_LIMIT.format(prefix.upper()) if unit.is_closed else "",
                check="" if unit.is_closed else _CHECK,
            )
        )
    fields = "".join(f"        {item},\n" for item in items)
    parts.insert(
        0,
        f"def {prefix}_init():\n    return SimpleNamespace(\n{fields}    )",
    )
    for entry in unit.entries:
        arguments = re.sub(r"\by\b", "p", names) if entry in ("ppf", "isf") else names
        call = f"evaluate_points(evaluate_{entry}, state, {arguments})"
        parts.append(f"def {prefix}_{entry}(state, {arguments}):\n    return {call}")
    return parts
