"""LaTeX: printed formulas keep their value, symbols are defined, and no line is overfull."""

import random
import re
import shutil
from functools import cache

import pytest
import sympy as sp
from sympy.core.function import AppliedUndef

import minimaxsym as mm
from minimaxsym.families.catalogue import CATALOGUE
from minimaxsym.families.parser import parse_expression
from minimaxsym.reporting import document, views
from minimaxsym.reporting.latex import to_latex
from minimaxsym.reporting.rewriting import rewrite_for_display
from minimaxsym.symbolic.steps import Label

VECTOR_GROUPS = ("location", "location-scale", "linear", "affine", "triangular", "regression-scale")
FAMILIES = {
    **{name: (name, None, {}) for name in CATALOGUE},
    **{f"{n} location": (n, "location", {}) for n in ("laplace", "cauchy", "logistic", "uniform")},
    **{f"vector {group}": ("normal", group, {"dim": "d"}) for group in VECTOR_GROUPS},
    "coordinates": ("laplace", "location", {"dim": 2}),
    "shared scale": ("uniform", "location-scale", {"dim": "d"}),
    "unreduced": ("logistic", "affine", {"dim": 2}),
    "signed": ("exponential", None, {"signed": True}),
    "own group": ("exp(-z^2/2)", mm.Group("a + exp(b)*z"), {}),
    "markov": ("normal", None, {"transition": "exp(-(z - rho*z_prev)^2/2)"}),
    "ar1": ("normal", None, {"correlation": "ar1"}),
    "strawderman": ("normal", "location", {"dim": 5, "prior": "strawderman"}),
    "nested cases": ("z^-a", "scale", {"support": "1 < z < 4"}),
    "names": ("z^(a_b_c - 1)*exp(-z^λ/input/größe)", "scale", {"support": "z > 0"}),
}
# What a reader must be told about, and the words that do so.
SPECIAL_NOTATION = {
    r"\psi": "digamma",
    r"\Gamma_{": "multivariate gamma",
    r"\theta_2": "inverse of the scale",
    "X_m": "is the design",
    r"L(\gamma)": "code length of the model",
    r"\Phi": "standard normal",
    r"\mathbf{1}": "condition holds",
    "K_{": "Bessel function",
    "I_{": "Bessel function",
    "}F_{": "hypergeometric",
    "Y_{(j": "-th smallest",
    r"\lVert": "norm",
    "^{(m+n)}": "future values together",
}


@cache
def derive_family(key):
    density, group, options = FAMILIES[key]
    return mm.derive(density, group, **options)


@cache
def render_page(key):
    q = derive_family(key)
    # A proof costs more than its page, so a few stand for all.
    proof = q.proof if key in ("normal", "uniform", "vector affine") else ()
    return "\n\n".join(views.render_sections(q.marginal_likelihood, proof))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_no_line_is_overfull():
    parts = list(map(render_page, FAMILIES))
    for key in ("normal", "uniform", "inverse-gaussian", "laplace", "gev", "names"):
        extras = ("quantile", "variance", "posterior") if key in ("normal", "uniform") else ()
        for what in (*extras, "density", "cdf", "joint_density", "code_length", "statistics"):
            parts.append(f"\\[{derive_family(key).latex(what)}\\]")
    # `latex("steps")` must fit the article class's default text, which is 34.5 ems wide.
    steps = (derive_family(key).latex("steps") for key in ("gev", "laplace", "vector triangular"))
    parts.append(
        r"{\hsize=34.5em \linewidth=\hsize \columnwidth=\hsize " + "\n\n".join(steps) + r"\par}"
    )
    pdf, log = document.run_pdflatex(document.build_document(parts))
    assert pdf.startswith(b"%PDF")
    assert re.findall("Overfull.*", log) == []


@pytest.mark.parametrize("key", FAMILIES)
def test_every_symbol_is_defined(key):
    """Each free symbol is the left side of an equation, or is named in the prose."""
    q, page = derive_family(key), render_page(key)
    notation = q.marginal_likelihood.notation
    prose = re.sub(r"\\begin\{equation\}.*?\\end\{equation\}", "", page, flags=re.DOTALL)
    inline = " ".join(re.findall(r"\$(.*?)\$", prose))
    defined, used = {"z", "i", "j"}, set()  # the argument of f, and indices
    for left, right in (pair for step in q.steps for pair in step.equations):
        if isinstance(left, sp.Symbol | sp.MatrixSymbol | AppliedUndef):
            defined.add(left.name)
        for side in (side for side in (left, right) if not isinstance(side, Label)):
            symbols = side.free_symbols | side.atoms(AppliedUndef)
            used |= {s.name for s in symbols if not isinstance(s, sp.Indexed)}
    for name in used - defined:
        latex = to_latex(sp.Symbol(name, real=True), notation)
        latex = re.sub(r"\\[lr]vert", "", latex).strip()  # a determinant is that of a named matrix
        is_named = re.search(rf"(?<![\\a-zA-Z]){re.escape(latex)}(?![a-z])", inline)
        assert is_named or ("m+n" in latex and "future values together" in prose), name
    for latex, words in SPECIAL_NOTATION.items():
        assert latex not in page or words in prose, latex


@pytest.mark.parametrize("key", FAMILIES)
def test_page_has_no_known_typographic_fault(key):
    faults = {
        "shrunk": r"\\resizebox",
        "unnumbered": r"(?<!\\)\\\[",
        "Kronecker delta": r"\\delta_|Kronecker",
        "identifier in prose": r"[a-z]\\_[a-z]+ ",
        "transpose": r"\^\{?[Tt]\b",
        "exponential of a logarithm": r"e\^\{-?\\log",
        "factor after a differential": r"\\, d\\(?:sigma|mu) \\, (?!d)",
        "stacked superscripts": r"\^\{\(m\+n\)\}\}\^",
        "half-integer Bessel function": r"K_\{1/2\}",
        "zero case first": r"\\begin\{cases\} (?:\\displaystyle )?0\b",
        "tautology": r"\n(.*) = \1\n",
        "double sign": r"[-+] -",
    }
    assert [name for name, pattern in faults.items() if re.search(pattern, render_page(key))] == []


@pytest.mark.parametrize("name", CATALOGUE)
def test_summary_fits_a_terminal(name):
    assert max(map(len, repr(derive_family(name)).splitlines())) < 80


def test_named_formulas():
    q = derive_family("normal")
    assert q.latex("risk_expansion") == r"\frac{1}{m} + \frac{1}{3 m^{2}} + \frac{2}{3 m^{3}}"
    assert q.latex("mean").endswith(r"\text{undefined} & \text{otherwise} \end{cases}")
    assert q.latex("plug-in-risk") == q.latex(q.plug_in_risk)
    with pytest.raises(mm.MinimaxError, match="no formula called 'mode'"):
        q.latex("mode")


def test_the_imaginary_unit_is_not_the_index():
    assert to_latex(sp.I * sp.Symbol("i"), {}) == r"\sqrt{-1} i"


def read_printed_formula(formula, max_width):
    """The formula as the LaTeX parser reads it from print, with a subscripted name for a symbol."""
    symbols = {f"a{k}": s for k, s in enumerate(sorted(formula.free_symbols, key=str))}
    notation = {symbol.name: f"a_{{{name[1:]}}}" for name, symbol in symbols.items()}
    latex = document.format_latex_equation(None, formula, notation, max_width)
    if not formula.is_Piecewise:
        latex = re.sub(r"\\(?:begin|end)\{aligned\}|\\\\|&|\\quad", " ", latex)
    return parse_expression(latex, symbols)


@pytest.mark.parametrize(
    "key", ["normal", "pareto", "gamma", "inverse-gaussian", "uniform location"]
)
def test_printed_formulas_keep_their_value(key):
    """Whole, with their cases reordered, and branch by branch in narrow lines."""
    density, generator = derive_family(key).marginal_likelihood.density, random.Random(0)
    branches = [value for value, _ in density.args] if density.is_Piecewise else [density]
    values = {s: sp.Rational(generator.randint(11, 19), 8) for s in density.free_symbols}
    named = {"m": 3, "Y_min": 1, "Y_max": sp.S(3) / 2, "R": sp.S.Half}
    values |= {s: sp.S(named[s.name]) for s in values if s.name in named}
    for formula, width in [(density, 1e3), *((b, w) for b in branches for w in (8, 16))]:
        printed = read_printed_formula(formula, width)
        for point in (-1, 0.3, 0.9, 1.2, 2, 9) if formula is density else (1.2,):
            at_point = values | {mm.y: sp.Float(point)}
            expected = complex(formula.subs(at_point))
            assert complex(printed.subs(at_point)) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("size", [3, 4])
def test_cases_equal_the_kronecker_deltas(size):
    """With the Laplace's own sums of distances, on which the level case rests."""
    marginal = derive_family("laplace").marginal
    (total,), data = marginal.atoms(sp.Sum), [1, 2, 4, 9][:size]
    (node,) = rewrite_for_display(total).atoms(sp.Sum)
    quotient, divisor, level = node.function.args
    for rank in range(1, size):

        def evaluate_term(term, rank=rank):
            term = term.xreplace({mm.m: sp.S(size), total.variables[0]: sp.S(rank)})
            term = term.replace(lambda e: hasattr(e, "letter"), lambda e: sp.S(data[e.args[2] - 1]))
            return term.replace(
                lambda e: isinstance(e, AppliedUndef),
                lambda e: sum(abs(v - e.args[0]) for v in data),
            )

        actual = evaluate_term(quotient if evaluate_term(divisor) else level)
        assert actual == evaluate_term(total.function)
