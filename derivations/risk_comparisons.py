"""Sections I and V: the risk of q* against those of other rules."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import Statement, record_check
from minimaxsym import m, n

SIZES = (3, 4, 5, 7, 10, 20, 50, 100, 1000)


def has_lower_risk(risk: sp.Expr, other_risk: sp.Expr) -> bool:
    pairs = ({m: sp.Float(size, 30), n: length} for size in SIZES for length in (1, 10))
    return all((other_risk - risk).subs(pair).evalf(30) > 0 for pair in pairs)


def generate_statements() -> Iterator[Statement]:
    sizes = "at nine sizes from 3 to 1000"
    for name in ("normal", "two-parameter-exponential"):
        q, jeffreys = mm.derive(name), mm.derive(name, prior="jeffreys")
        text = f"For the {name}, the right Haar rule beats Jeffreys' {sizes}. Its risk:"
        yield record_check(text, has_lower_risk(q.risk, jeffreys.risk), q.risk)
    for name in ("normal", "exponential"):
        q = mm.derive(name)
        text = f"For the {name}, it beats the plug-in rule {sizes}, whose risk is:"
        yield record_check(text, has_lower_risk(q.risk, q.plug_in_risk), q.plug_in_risk)
    triangular, affine = (mm.derive("normal", g, dim=2).risk for g in ("triangular", "affine"))
    text = f"For the bivariate normal, the triangular rule beats the affine one {sizes}, by:"
    yield record_check(text, has_lower_risk(triangular, affine), sp.expand(affine - triangular))
