"""Densities as researchers write them: in x, with cases, in LaTeX, and as SciPy distributions."""

import random
from contextlib import suppress

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import minimaxsym as mm
from minimaxsym.cli.family import parse_constants
from minimaxsym.families.parser import parse_expression
from minimaxsym.families.scipy_input import STANDARD_FORMS
from minimaxsym.families.specification import parse_family
from minimaxsym.symbols import z, z_prev

VARIABLES = {"z": z, "z_prev": z_prev}


@pytest.mark.parametrize(
    ("latex", "plain"),
    [
        (r"$f(z) = \frac{1}{\sqrt{2\pi}} e^{-z^2/2}$", "exp(-z^2/2)/sqrt(2*pi)"),
        (r"\propto z^{k-1}\mathrm{e}^{-\lambda z}", "z^(k-1)*exp(-lambda*z)"),
        (r"\left(1+\frac{z^2}{\nu}\right)^{-\frac{\nu+1}{2}}", "(1+z^2/nu)^(-(nu+1)/2)"),
        (r"\tfrac12 \exp\left\{-\left|z\right|\right\}", "exp(-abs(z))/2"),
        (r"e^{-|z||z - 1|} \lvert z \rvert^3", "exp(-abs(z)*abs(z-1))*abs(z)^3"),
        (r"2\phi(z)\Phi(\alpha z)", "2*phi(z)*Phi(alpha*z)"),
        (r"\exp(\kappa\cos z) \sin^2 2z \log z^2", "exp(kappa*cos(z))*sin(2*z)^2*log(z^2)"),
        (r"\operatorname{sech}^2(z) \cdot \log_2(z)^3", "sech(z)^2*log2(z)^3"),
        (r"\frac{z^{a_1}}{\Gamma(a_1) B(a_1, 2)}", "z^a1/gamma(a1)/beta(a1, 2)"),
        (
            r"\gamma(z + 1) \sqrt[3]{z} K_0(z) I_\nu(z)",
            "gamma*(z+1)*cbrt(z)*besselk(0,z)*besseli(nu,z)",
        ),
        (r"\max\{0, 1 - z^2\}", "max(0, 1 - z^2)"),
        (r"exp(-kz^{2}/(2 sigma^2))", "exp(-k*z^2/(2*sigma^2))"),
        (r"-z^2 - 2^{-z}", "-(z^2) - 2^(-z)"),
        (r"e^{-(z - \rho z_{\text{prev}})^2}", "exp(-(z - rho*z_prev)^2)"),
        (r"e^{-z} \mathbf{1}_{\{z > 0\}}", "exp(-z)*(1 if z > 0 else 0)"),
        (r"z e^{-z}, \quad 0 < z \leq 3", "z*exp(-z) if 0 < z <= 3 else 0"),
        (r"\mathrm{rate}\, z, \quad z \in (0, 1]", "rate*z if 0 < z < 1 else 0"),
        (r"0 \le z < \infty", "0 <= z < oo"),
        (
            r"\begin{cases} e^{-z}, & \text{if } z\ge0, \\ e^{2z} & \text{otherwise.} \end{cases}",
            "exp(-z) if z >= 0 else exp(2*z)",
        ),
    ],
)
def test_latex_equals_plain_text(latex, plain):
    assert parse_expression(latex, VARIABLES) == parse_expression(plain, VARIABLES)


@pytest.mark.parametrize(
    ("latex", "message"),
    [
        (r"e^{-z^2/2\sigma^2}", "ambiguous"),
        (r"\log z (1 + z)", "ambiguous"),
        (r"\cos z/2", "ambiguous"),
        (r"e^{-\phi(z + 1/z)}", "ambiguous"),
        (r"e^{-rate z}", "product of letters"),
        (r"\theta(z) e^{-z}", "not a known function"),
        (r"\tan^{-1} z", "inverse"),
        (r"e^{-z^10}", "needs braces"),
        (r"\input{a}", r"\\input is not a known command"),
        (r"\frac{1}{z", "expected '}'"),
        (r"\begin{cases} z & z > 0", "ends where"),
        ("{" * 200 + "z" + "}" * 200, "nested more than"),
        (r"10^{10^{10}}", "too large"),
    ],
)
def test_latex_refusals(latex, message):
    with pytest.raises(mm.MinimaxError, match=message):
        parse_expression(latex, VARIABLES)


def test_any_latex_is_read_or_refused():
    tokens = r"z a 2 .5 { } ( ) [ ] | ^ _ + - / , & < \\ \frac \sqrt \log \exp \phi K B \in $ \{ \}"
    tokens += r" \begin{cases} \end{cases} \mathbf{1} \text{if} \text{otherwise} \infty \left \max"
    generator, read_count = random.Random(0), 0
    for _ in range(3000):
        text = "$" + " ".join(generator.choices(tokens.split(), k=generator.randint(1, 6)))
        with suppress(mm.MinimaxError):
            read_count += isinstance(parse_expression(text, VARIABLES), sp.Basic)
    assert read_count > 100


@pytest.mark.parametrize(
    ("density", "support"),
    [
        ("x*exp(-x)", "x > 0"),
        ("x*exp(-x)", "z > 0"),
        ("abs(x)*exp(-x) if x > 0 else 0", None),
        ("0 if z <= 0 or z < -3 else z*exp(-z)", None),
        (r"f(x) = x e^{-x}, \quad x > 0", None),
        (sp.Symbol("x") * sp.exp(-sp.Symbol("x")), sp.Symbol("x") > 0),
        (stats.gamma(2), None),
    ],
)
def test_spellings_give_one_family(density, support):
    expected = parse_family("z*exp(-z)", "scale", support="z > 0")
    assert parse_family(density, "scale", support=support) == expected


def test_x_beside_z_is_a_constant():
    assert list(map(str, parse_family("exp(-x*z^2)", "location").constants)) == ["x"]
    with pytest.raises(mm.MinimaxError, match="x is the density's variable"):
        parse_family("x", "scale", support="0 < z < x")


@pytest.mark.parametrize(
    ("density", "real"),
    [
        ("exp(a*z - z^2)", "a"),
        ("exp(a*z - z^2), a real", ()),
        ("exp(a*z - z^2) where a is real", ()),
        ("exp(a*z - z^2); real a", ()),
        (r"$e^{az - z^2}, \quad z, a \in \mathbb{R}$", ()),
    ],
)
def test_real_constants_take_negative_values(density, real):
    family = parse_family(density, "location", real=real)
    assert family.substitute_constants(family.bind_constants({"a": -2})).density == sp.exp(
        -2 * z - z**2
    )


@pytest.mark.parametrize("kind", STANDARD_FORMS)
def test_scipy_formulas_are_proportional_to_scipy_pdf(kind):
    distribution = getattr(stats, kind)
    shapes = [-0.3 if STANDARD_FORMS[kind].real else 3, 1.7][: distribution.numargs]
    frozen = distribution(*shapes, loc=0.4, scale=1 if kind == "vonmises" else 1.3)
    family = parse_family(frozen)
    density, support = family.density, family.support
    points = frozen.ppf([0.01, 0.3, 0.6, 0.99])
    ratios = [float(density.xreplace({z: sp.Float(p)})) for p in points] / frozen.pdf(points)
    assert ratios == pytest.approx(ratios[0], rel=1e-11)
    if kind != "vonmises":  # SciPy's support is the whole line
        assert np.array(support, float) == pytest.approx(frozen.support())


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((stats.poisson(2),), {}, "no known formula"),
        ((stats.gamma(-1),), {}, "a of gamma must be positive"),
        ((stats.norm([0, 1]),), {}, "loc of norm must be a finite real number"),
        (("normal",), {"real": "a"}, "no such constant"),
        (("von-mises", "scale"), {}, "family of angles"),
        (("normal",), {"correlation": "ar2"}, "correlation must be"),
        (("laplace",), {"correlation": "ar1"}, "only for the families"),
        (("normal",), {"correlation": "ar1", "dim": 2}, "one series"),
        (("normal",), {"transition": "exp(-z^2)"}, "does not depend on z_prev"),
        (("normal",), {"transition": "z_prev*exp(-z^2)"}, "invalid at z_prev"),
        (("normal",), {"transition": "exp(-(z - z_prev - mu)^2)"}, "the group estimates"),
        (("normal", "location"), {"prior": "harmonic", "dim": 2}, "dim >= 3"),
        (("normal", "location"), {"prior": "strawderman", "dim": 4}, "dim >= 5"),
        (("laplace", "location"), {"prior": "harmonic", "dim": 3}, "normal mean"),
    ],
)
def test_specification_refusals(arguments, options, message):
    with pytest.raises(mm.MinimaxError, match=message):
        parse_family(*arguments, **options)


def test_command_line_priors():
    priors = parse_constants(["xi=uniform(-0.5, 1/2)", "nu=choice(2,4.5)", "k=gamma(2,3)"])
    assert priors["xi"].support() == (-0.5, 0.5)
    assert priors["nu"].pmf(4.5) == 0.5
    assert priors["k"].mean() == 6
    for setting in ("k=uniform(2,1)", "k=exit(1)", "k=uniform(0,len('a'))", "k=normal(1e999,1)"):
        with pytest.raises(mm.MinimaxError, match="--set"):
            parse_constants([setting])
