"""Formulas at given data, exactly."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise

import sympy as sp
from sympy.core.function import AppliedUndef

from minimaxsym.errors import MinimaxError
from minimaxsym.families.signs import find_kinks
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.symbolic.conditions import build_sample_size_error
from minimaxsym.symbolic.evaluation.nodes import make_evaluable
from minimaxsym.symbolic.exp_polynomial import NoMatchError
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import OrderStatistic, SampleReduction, get_sort_key
from minimaxsym.symbolic.piecewise import restrict_ratio
from minimaxsym.symbolic.statistics import Substitution
from minimaxsym.symbols import m, n, x, y, z

type ExactValues = Mapping[sp.Expr, sp.Expr]

MAX_EXACT_SIZE = 1000  # above this, integer powers and factorials are too long to write out
MAX_TERMS = {"finite-sum": 60, "integral": 2000}
_MAX_INTERVAL_TERMS = 200
_DIGITS = 60
_CASE_TYPES = (sp.Abs, sp.sign, sp.Min, sp.Max)


def substitute_data(
    marginal: MarginalLikelihood,
    data: Sequence[sp.Expr],
    counts: Sequence[int] | None,
    constants: ExactValues,
) -> sp.Expr:
    """q*(y) on the line, for exact `data` in their own units and exact `constants`."""
    counts = [1] * len(data) if counts is None else [int(count) for count in counts]
    if marginal.form == "closed":
        formula = marginal.family.transform.formula.xreplace(constants)
        points = [formula.xreplace({y: value}) for value in data]
        statistics = marginal.sufficient_statistics.evaluate_sample(points, counts, constants)
        return substitute_statistics(marginal, statistics, constants)
    if sum(counts) > MAX_TERMS[marginal.form]:
        raise MinimaxError(
            f"the exact formula lists every value, and is written for at most "
            f"{MAX_TERMS[marginal.form]} of them, not {sum(counts)}; the numeric methods have no "
            "such limit"
        )
    sample = [value for value, count in zip(data, counts, strict=True) for _ in range(count)]
    values = {**constants, m: sp.Integer(len(sample))}
    return substitute_sample(marginal.density, marginal.definitions, sample, values)


def substitute_checked(
    marginal: MarginalLikelihood,
    formula: sp.Basic,
    data: list[sp.Expr],
    future: list[sp.Expr],
    constants: ExactValues,
) -> sp.Basic:
    """Any of the marginal's formulas at a sample, which must meet the marginal's conditions."""
    family, sample = marginal.family, [*data, *future]
    if isinstance(family.group, VectorGroup):
        raise MinimaxError(f"substitute_data is for scalar data, not the {family.group.name} group")
    if len(sample) > (limit := MAX_TERMS.get(marginal.form, MAX_EXACT_SIZE)):
        raise MinimaxError(f"substitute_data takes at most {limit} values here, not {len(sample)}")
    if len(data) < marginal.min_observations:
        raise build_sample_size_error(len(data), marginal.min_observations)
    ends = [end.xreplace(constants) for end in (family.transform.lower, family.transform.upper)]
    for value in sample:
        point = family.transform.formula.xreplace({**constants, y: value})
        if sp.true in (value < ends[0], value > ends[1]) or point.is_finite is False:
            raise MinimaxError(f"this family cannot produce the value {value}")
    values = {**constants, m: sp.Integer(len(data))} | ({n: sp.S(len(future))} if future else {})
    for condition in marginal.constraints:
        if substitute_sample(condition.positive, marginal.definitions, data, values).is_nonpositive:
            raise MinimaxError(condition.message)
    try:
        result = substitute_sample(formula, marginal.statistics, sample, values)
    except TypeError, IndexError:  # a limit or an index in n
        raise MinimaxError("this formula holds future values: give them as future=") from None
    if result.has(sp.zoo) or (result.has(sp.nan) and not formula.has(sp.nan)):
        raise MinimaxError(
            "this formula does not cover these data, as a sum over residues does not cover ties; "
            "fit(data).expr gives q* for them"
        )
    return result


def sum_between_kinks(
    marginal: MarginalLikelihood, sample: Sequence[sp.Expr], constants: ExactValues
) -> sp.Expr:
    """A sum over order statistics as one elementary formula for each interval of x.

    Raises NoMatchError if there are too many intervals.
    """
    family, values = marginal.family, {**constants, m: sp.Integer(len(sample))}
    kinks = {k for k in (*find_kinks(family.density, z), *family.support) if not k.is_infinite}
    offsets = {0} if family.group.has_scale else {a - b for a in kinks for b in kinks}
    points = {family.transform.formula.xreplace({y: value}) for value in sample}
    edges = {(point + offset).xreplace(constants) for point in points for offset in offsets}
    if len(edges) * len(sample) * len(kinks) > _MAX_INTERVAL_TERMS:
        raise NoMatchError
    ends = sorted(edges, key=get_sort_key)
    probes = [ends[0] - 1, *((a + b) / 2 for a, b in pairwise(ends)), ends[-1] + 1]
    branches = [
        (substitute_sample(marginal.ratio, marginal.definitions, sample, values, probe), test)
        for probe, test in zip(probes, [*(x < end for end in ends), sp.true], strict=True)
    ]
    ratio, placeholder = sp.Piecewise(*branches, evaluate=False), sp.Dummy()
    density = restrict_ratio(placeholder, marginal.parts, family, marginal.sufficient_statistics)
    point = family.transform.formula.xreplace(constants)
    return substitute_sample(
        density, marginal.definitions, sample, {**values, placeholder: ratio.xreplace({x: point})}
    )


def _evaluate_at(probe: sp.Expr, expr: sp.Expr) -> sp.Expr:
    return get_sort_key(expr.xreplace({x: probe}))


def _select_case(function: type, arguments: list[sp.Expr], probe: sp.Expr) -> sp.Expr:
    if function in (sp.Min, sp.Max):
        return (min if function is sp.Min else max)(arguments, key=partial(_evaluate_at, probe))
    sign = sp.sign(_evaluate_at(probe, arguments[0]))
    return sign * arguments[0] if function is sp.Abs else sign


def substitute_statistics(
    marginal: MarginalLikelihood, statistics: ExactValues, constants: ExactValues
) -> sp.Expr:
    """A closed q*(y) for the values of m and the sufficient statistics in `statistics`."""
    values = {**constants, **statistics}
    largest_exponent = values[m] * max([1, *map(abs, constants.values())])
    if values[m] > MAX_EXACT_SIZE or largest_exponent > MAX_EXACT_SIZE * 10:
        values[m] = sp.Float(values[m], _DIGITS)
    return substitute_sample(marginal.density, {}, [], values)


def substitute_sample(
    expr: sp.Basic,
    definitions: ExactValues,
    sample: Sequence[sp.Expr],
    values: ExactValues,
    probe: sp.Expr | None = None,
) -> sp.Basic:
    """Substitute a sample into a formula, expanding every statistic, sum and product.

    `values` gives m, and n if the sample holds future values too, and any other symbols. With a
    `probe`, each absolute value, extreme and order statistic takes its case at that value of x.
    """
    functions = {key.func: key for key in definitions if isinstance(key, AppliedUndef)}
    statistics: dict[sp.Basic, sp.Basic] = {}

    def expand_node(node: sp.Basic, bound: Substitution) -> sp.Basic:
        if node in bound:
            return bound[node]
        if node.func in functions or node in definitions:
            key = functions.get(node.func, node)
            name = node.func(expand_node(node.args[0], bound)) if node.is_Function else node
            if name not in statistics:
                arguments = dict(zip(key.args, name.args, strict=True))
                statistics[name] = expand_node(definitions[key], bound | arguments)
            return statistics[name]
        if isinstance(node, sp.Indexed):
            return sample[int(expand_node(node.indices[0], bound)) - 1]
        if isinstance(node, sp.Sum | sp.Product):
            *inner, outer = node.limits
            body = node.func(node.function, *inner) if inner else node.function
            return (sp.Add if isinstance(node, sp.Sum) else sp.Mul)(*list_terms(body, outer, bound))
        if isinstance(node, SampleReduction):
            body, limits, *operands = node.args
            operands = [expand_node(operand, bound) for operand in operands]
            omitted = operands[0] if len(operands) == 1 else None
            terms = list_terms(body, limits, bound, omitted)
            if probe is not None and isinstance(node, OrderStatistic):
                points = [point for row in (*terms, operands[1]) for point in row]
                return sorted(points, key=partial(_evaluate_at, probe))[operands[0] - 1]
            return node.reduce_terms(terms, *operands)
        if isinstance(node, sp.Piecewise):
            return expand_branches(node, bound)
        parts = [expand_node(part, bound) for part in node.args]
        if probe is not None and isinstance(node, _CASE_TYPES):
            return _select_case(node.func, parts, probe)
        if isinstance(node, sp.Min | sp.Max) and all(part.is_Rational for part in parts):
            return (min if isinstance(node, sp.Min) else max)(parts)  # SymPy's are slow
        return node.func(*parts) if parts else node

    def list_terms(
        body: sp.Basic, limits: sp.Tuple, bound: Substitution, omitted: sp.Expr | None = None
    ) -> list[sp.Basic]:
        first, last = (int(expand_node(limit, bound)) for limit in limits[1:])
        indices = (sp.Integer(k) for k in range(first, last + 1) if k != omitted)
        return [expand_node(body, bound | {limits[0]: index}) for index in indices]

    def expand_branches(node: sp.Piecewise, bound: Substitution) -> sp.Basic:
        """Branches whose test is false are never built, since they may be undefined."""
        branches = []
        for value, test in node.args:
            if (test := expand_node(test, bound)) != sp.false:
                branches.append((expand_node(value, bound), test))
            if test == sp.true:
                break
        return sp.Piecewise(*branches, evaluate=False) if len(branches) > 1 else branches[0][0]

    return expand_node(make_evaluable(expr), dict(values))
