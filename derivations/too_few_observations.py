"""Proposition 4: the risk is infinite without enough observations."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import Statement, record_proof
from minimaxsym import m, n


def compute_limit(total: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The limit at 0 from above. Only the terms that are singular there need `sp.limit`."""
    terms = sp.Add.make_args(sp.expand(total, power_exp=False))
    singular = sp.Add(*(term for term in terms if not term.subs(variable, 0).is_finite))
    regular = (value for term in terms if (value := term.subs(variable, 0)).is_finite)
    return sp.limit(singular, variable, 0) + sp.Add(*regular)


def generate_statements() -> Iterator[Statement]:
    excess = sp.Symbol("t", positive=True)
    for group, min_size in (("location", 1), ("scale", 1), ("location-scale", 2)):
        for name in ("normal", "exponential"):
            q = mm.derive(name, group)
            risk = q.risk.subs({m: min_size - 1 + excess, n: 1})
            risk = risk.replace(sp.polygamma, lambda _, a: sp.digamma(a + 1) - 1 / a)
            risk = risk.replace(sp.loggamma, lambda a: sp.log(sp.gamma(a + 1) / a))
            diverges = q.min_observations == min_size and compute_limit(risk, excess) == sp.oo
            text = f"The {name} {group} family's risk diverges as m falls to {min_size - 1}."
            yield record_proof(text, diverges)
