"""Names and plain text."""

import pytest
import sympy as sp

import minimaxsym as mm
from minimaxsym.families.parser import parse_expression
from minimaxsym.reporting.text import to_text

CLOSED = [
    ("normal", None, "Student-t with m - 1 degrees of freedom, centre Ybar and scale"),
    ("normal", "location", "normal with mean Ybar"),
    ("lognormal", None, "log-Student-t with m - 1 degrees of freedom"),
    ("exponential", None, "Lomax with shape m and scale T"),
    ("gamma", None, "beta prime with shapes k and k*m and scale T"),
    ("weibull", "scale", "Burr XII with shapes k and m"),
    ("gumbel", "location", "generalised logistic"),
    ("shifted-exponential", None, "two-sided exponential with mode Y_min"),
    ("two-parameter-exponential", None, "two-sided Lomax with mode Y_min, shape m - 1"),
    ("uniform", "location", "trapezoid from Y_max - sigma"),
    ("uniform", "scale", "flat up to Y_max, then a power law"),
    ("uniform", None, "flat between Y_min and Y_max"),
]


@pytest.mark.parametrize(("name", "group", "start"), CLOSED)
def test_names(name, group, start):
    assert mm.derive(name, group).name.startswith(start)


@pytest.mark.parametrize(("name", "group", "_"), CLOSED)
def test_printed_text_parses_to_the_formula(name, group, _):
    density = mm.derive(name, group).density
    branches = [value for value, _ in density.args] if density.is_Piecewise else [density]
    for branch in set(branches) - {sp.nan}:
        symbols = sorted(branch.free_symbols, key=str)
        parsed = parse_expression(to_text(branch), {symbol.name: symbol for symbol in symbols})
        values = {symbol: sp.Rational(17 + index, 8) for index, symbol in enumerate(symbols)}
        assert complex(parsed.subs(values)) == pytest.approx(
            complex(branch.subs(values)), rel=1e-12
        )


def test_notation_is_the_papers():
    assert r"\left(\tilde{y} - \bar{Y}\right)^{2}" in mm.derive("normal").latex()
    assert "{Y}_{(1)}" in mm.derive("shifted-exponential").latex()


def test_steps_are_data():
    steps = mm.derive("normal").steps
    assert [step.rule for step in steps if step.rule] == ["Gaussian", "generalised gamma"]
    assert {"model", "prior", "statistics", "ratio"} <= {step.kind for step in steps}


def test_a_step_reads_as_text():
    model, *_, ratio, _ = map(str, mm.derive("exponential").steps)
    assert "with Y[i] = sigma*Z[i], where" in model
    assert "q*(y) = (0 if y < 0, else m/T*(1 + y/T)^(-(m + 1)))" in ratio


def test_a_density_free_of_m_is_undefined_without_data():
    density = mm.derive("uniform", "location").density
    assert density.subs(mm.m, 0) is sp.nan
    assert not density.subs(mm.m, 1).has(sp.nan)
