"""The prover is sound: what it proves about random piecewise expressions holds at exact points."""

import itertools
import random

import pytest
import sympy as sp

from minimaxsym.checker.algebra.regions import Region

COUNT = sp.Symbol("count", integer=True, positive=True)
POSITIVE, NONNEGATIVE = sp.Symbol("p", positive=True), sp.Symbol("h", nonnegative=True)
REAL = sp.Symbol("t", real=True)
# The grid holds every boundary that small integer coefficients give.
GRID = {
    COUNT: (1, 2, 3, 4, 9),
    POSITIVE: (sp.Rational(1, 2), 1, 2, 3, 7),
    NONNEGATIVE: (0, 1, 2, 5),
    REAL: (-3, -2, -1, 0, 1, 2, 3, sp.Rational(5, 2)),
}


def generate_expression(rng, symbols, depth):
    if depth == 0:
        return rng.choice(symbols) + rng.choice((-3, -2, -1, 0, 0, 1))
    a, b = (generate_expression(rng, symbols, rng.randrange(depth)) for _ in range(2))
    builders = [
        *(lambda: a + b, lambda: a - b, lambda: a * b, lambda: a / b, lambda: a**2),
        *(
            lambda: abs(a),
            lambda: sp.sign(a),
            lambda: sp.Heaviside(a),
            lambda: sp.sqrt(a**2 + b**2),
        ),
        *(lambda: sp.Max(a, b), lambda: sp.Min(a, b), lambda: sp.KroneckerDelta(a, b)),
        *(lambda: sp.exp(a) - sp.exp(b), lambda: sp.log(a), lambda: sp.sqrt(a), lambda: a**COUNT),
        *(lambda: sp.gamma(a), lambda: sp.Piecewise((a, a < b), (b**2, True))),
    ]
    try:
        return rng.choice(builders)()
    except TypeError, ValueError:  # SymPy cannot order the operands
        return a


def evaluate_sign(expr, point):
    """The sign at a point, or None if `expr` is not real and finite there."""
    try:
        value = expr.xreplace(point)
    except TypeError, ValueError:
        return None
    value = value if value.is_Rational else value.evalf(30, chop=1e-25)
    return int(sp.sign(value)) if value.is_real and value.is_Number else None


def test_regions_cover_every_point_and_have_the_proved_sign():
    """A proof that covers all regions implies that the expression is defined on the whole grid."""
    rng, complete_count = random.Random(0), 0
    for _ in range(20):
        symbols = rng.sample([*GRID], 2)
        expr, signs = generate_expression(rng, symbols, 3), set()

        def record_sign(region, expr=expr, signs=signs):
            signs.add(sign := region.decide_sign(expr))
            values = {symbol: region.apply_substitutions(symbol) for symbol in expr.free_symbols}
            parameters = dict.fromkeys(sp.Tuple(*values.values()).free_symbols, sp.S.One)
            point = {symbol: value.xreplace(parameters) for symbol, value in values.items()}
            assert evaluate_sign(expr, point) == sign, (expr, point)
            return True

        if Region().prove_statement(record_sign):
            complete_count += 1
            free = sorted(expr.free_symbols, key=str)
            for values in itertools.product(*(GRID[symbol] for symbol in free)):
                point = dict(zip(free, map(sp.S, values), strict=True))
                assert evaluate_sign(expr, point) in signs, (expr, point)
    assert complete_count >= 6


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (sp.sign((COUNT - 7) ** 2), 1),
        (sp.sign(NONNEGATIVE + (REAL - 1) ** 2), 1),
        (sp.Piecewise((2, sp.Eq(POSITIVE, 3)), (1, True)), 1),
        (sp.Heaviside(NONNEGATIVE), 1),
        ((COUNT**2 - 49) / (COUNT - 7), COUNT + 7),
        (sp.sqrt(REAL**2 - 2 * REAL + 1), REAL - 1),
        (sp.log(REAL**2 + 2 * REAL + 1), 2 * sp.log(REAL + 1)),
        (sp.gamma(COUNT - 2), (COUNT - 3) * sp.gamma(COUNT - 3)),
        ((-1) ** COUNT, -1),
        (sp.sign(COUNT * sp.log(2) - 1), 1),
        (sp.sign(POSITIVE**3 - 3 * POSITIVE + 2), 1),
        (sp.sign(NONNEGATIVE * (sp.pi - 3)), 1),
        (POSITIVE ** (sp.sqrt(2) * COUNT), POSITIVE ** (2 * COUNT / sp.sqrt(3))),
        (sp.cos(REAL + sp.pi), sp.cos(REAL)),
        (sp.exp(sp.log(POSITIVE) ** 2), POSITIVE**2),
        (sp.Min(COUNT, 10**30), COUNT),
    ],
    ids=str,
)
def test_an_identity_that_fails_somewhere_is_not_proved(first, second):
    assert not Region().prove_statement(lambda region: region.are_equal(sp.S(first), sp.S(second)))
