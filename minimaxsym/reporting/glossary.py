"""The sentences that define a page's notation, each placed where that notation first appears."""

import re

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.symbolic.steps import Label, Phrase, Step, join_formulas
from minimaxsym.symbols import m, n, y

_CALL = r"\\!\\left\("
# A pattern in the LaTeX, and its definition, in which $...$ is mathematics.
_DEFINITIONS = {
    rf"\\Gamma{_CALL}": r"$\Gamma$ is the gamma function",
    r"\\Gamma_\{": (
        r"$\Gamma_d(a) = \pi^{d(d-1)/4} \prod_{j=1}^{d} \Gamma(a - (j-1)/2)$ is the multivariate "
        "gamma function"
    ),
    rf"\\psi{_CALL}": r"$\psi = \Gamma'/\Gamma$ is the digamma function",
    r"\\psi\^\{\(": r"$\psi^{(r)}$ is the $r$-th derivative of the digamma function",
    r"\\gamma_\{\\mathrm\{L": (
        r"$\gamma_{\mathrm{L}}(a, x) = \int_0^x t^{a-1} e^{-t} \, dt$ is the lower incomplete "
        "gamma function"
    ),
    r"\\gamma_\{\\mathrm\{U": (
        r"$\gamma_{\mathrm{U}}(a, x) = \int_x^\infty t^{a-1} e^{-t} \, dt$ is the upper "
        "incomplete gamma function"
    ),
    r"\\operatorname\{B\}": r"$\operatorname{B}$ is the beta function",
    rf"(?<![\w{{])I{_CALL}": r"$I(x;\, a, b)$ is the regularised incomplete beta function",
    rf"\bK_\{{\S.{{0,40}}?\}}{_CALL}": (
        r"$K_\nu$ is the modified Bessel function of the second kind"
    ),
    rf"\bI_\{{\S.{{0,40}}?\}}{_CALL}": r"$I_\nu$ is the modified Bessel function of the first kind",
    r"\{\}_\{\d\}F_\{\d\}": r"${}_pF_q$ is the generalised hypergeometric function",
    rf"\\Phi{_CALL}": r"$\Phi$ is the standard normal distribution function",
    r"\\operatorname\{erf\}": r"$\operatorname{erf}$ is the error function",
    r"\\operatorname\{erfc\}": r"$\operatorname{erfc}$ is the complementary error function",
    r"\\operatorname\{Re\}": r"$\operatorname{Re}$ is the real part",
    r"\\operatorname\{tr\}": r"$\operatorname{tr}$ is the trace",
    r"\\operatorname\{E\}": r"$\operatorname{E}$ is the expectation over the sample and the future",
    r"\\mathbf\{1\}": r"$\mathbf{1}\{\cdot\}$ is 1 where its condition holds, and 0 elsewhere",
    r"\\lVert": r"$\lVert \cdot \rVert$ is the Euclidean norm",
    r"\\lvert (?:S|R|X_)": r"$\lvert \cdot \rvert$ of a matrix is its determinant",
    r"_\{1:": r"the subscript $1{:}j$ keeps the first $j$ coordinates, or rows and columns",
    r"\\times b": r"$a \times b = a_1 b_2 - a_2 b_1$",
    r"(?<!\{)Y_\{\(": r"$Y_{(j)}$ is the $j$-th smallest observation",
    r"\bb_\{\(": r"$b_{(j)}$ is the $j$-th smallest breakpoint of the integrand",
    r"\\tilde\{[Yb]\}_\{\(": r"a tilde on an order statistic counts $\tilde{y}$ in the sample",
    r"\^\{\(m\+n\)\}|[a-zA-Z}]_\{m\+n\}": (
        r"a statistic marked $m + n$ is that of the sample and the $n$ future values together"
    ),
    r"\\tilde\{Y\}(?!_)": r"$\tilde{Y} = (Y_{m+1}, \ldots, Y_{m+n})$ holds the future values",
    r"[,{]\\ell\}": r"a subscript $\ell$ selects a coordinate",
    r"z_\{\\mathrm\{prev": r"$z_{\mathrm{prev}}$ is the previous error",
    r"times \$I\$": r"$I$ is the identity matrix",
    r"K\(\\tilde": r"$K(\tilde{y})$ is the polygon of the sample with $\tilde{y}$ in it",
    r"\\theta_2": r"$\theta_2$ is the inverse of the scale",
    r"\bX_m\b": r"$X_m$ is the design, the matrix with the rows $x_1^\top, \ldots, x_m^\top$",
    r"\\tilde\{x\}": r"$\tilde{x}$ is the design row of $\tilde{y}$",
    r"L\(\\gamma\)": r"$L(\gamma)$ is the code length of the model $\gamma$ itself",
    r"\\mathrm\{MDL\}": r"$\mathrm{MDL}(\gamma)$ is its description length",
    r"R\(m, n\)": r"$R(m, n)$ is the Kullback-Leibler risk for $n$ future values",
    r"q_\\ell": r"$q_\ell$ is the predictive density of coordinate $\ell$",
}


class Glossary:
    """Remembers which notation a page has defined."""

    def __init__(self) -> None:
        self._pending = dict(_DEFINITIONS)

    def define_notation(self, latex: str) -> str:
        """A sentence that defines what `latex` uses for the first time; empty if nothing is new."""
        used = [pattern for pattern in self._pending if re.search(pattern, latex)]
        clauses = [self._pending.pop(pattern) for pattern in used]
        return f"Here {'; '.join(clauses)}." if clauses else ""


def build_notation_step(family: Family) -> Step:
    """The symbols that every derivation uses."""
    sample = Label("Y = (Y[1], ..., Y[m])", r"Y = (Y_1, \ldots, Y_m)")
    template = (
        "The sample {} has {} observations. The next is {}, and {} counts the future values. "
    )
    text = Phrase(template, sample, m, y, n)
    if isinstance(family.dim, sp.Symbol):
        text += Phrase("The dimension is {}. ", family.dim)
    for symbols, role in (
        (family.group.parameters, "unknown parameter"),
        (family.constants, "known constant"),
    ):
        if symbols:
            text += Phrase(f"The {role}{'s are' if len(symbols) > 1 else ' is'} ")
            text += join_formulas(", ", *symbols) + ". "
    template = "The errors have the density {} and the observations {}; {} is the prior's density. "
    text += Phrase(template, *sp.symbols("f p w"))
    return Step("notation", text + "Logarithms are natural.")
