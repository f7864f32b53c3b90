"""Read a `scipy.stats` distribution of a known kind as a base density."""

import sys

import sympy as sp
lazy from scipy import stats

from minimaxsym.errors import MinimaxError
from minimaxsym.families.catalogue import CatalogueEntry
from minimaxsym.families.expressions import read_exact_number

type ScipyDistribution = stats.rv_continuous | stats.distributions.rv_frozen


def _build_form(
    density: str, support: str | None = None, real: tuple[str, ...] = ()
) -> CatalogueEntry:
    return CatalogueEntry(density, "location-scale", support, real=real)


def _build_scale_form(density: str, support: str = "z > 0") -> CatalogueEntry:
    return CatalogueEntry(density, "scale", support)


# Each kind at loc=0 and scale=1, in SciPy's names for its shapes.
STANDARD_FORMS = {
    "norm": _build_form("exp(-z^2/2)"),
    "uniform": _build_form("1", "0 < z < 1"),
    "logistic": _build_form("exp(-z)/(1 + exp(-z))^2"),
    "laplace": _build_form("exp(-abs(z))"),
    "cauchy": _build_form("1/(1 + z^2)"),
    "t": _build_form("(1 + z^2/df)^(-(df + 1)/2)"),
    "gumbel_r": _build_form("exp(-z - exp(-z))"),
    "gumbel_l": _build_form("exp(z - exp(z))"),
    "genextreme": _build_form("(1 - c*z)^(1/c - 1)*exp(-(1 - c*z)^(1/c))", "c*z < 1", real=("c",)),
    "skewnorm": _build_form("exp(-z^2/2)*Phi(a*z)", real=("a",)),
    "gennorm": _build_form("exp(-abs(z)^beta)"),
    "hypsecant": _build_form("1/cosh(z)"),
    "loggamma": _build_form("exp(c*z - exp(z))"),
    "genlogistic": _build_form("exp(-z)/(1 + exp(-z))^(c + 1)"),
    "beta": _build_form("z^(a - 1)*(1 - z)^(b - 1)", "0 < z < 1"),
    "expon": _build_scale_form("exp(-z)"),
    "gamma": _build_scale_form("z^(a - 1)*exp(-z)"),
    "erlang": _build_scale_form("z^(a - 1)*exp(-z)"),
    "invgamma": _build_scale_form("z^(-a - 1)*exp(-1/z)"),
    "chi2": _build_scale_form("z^(df/2 - 1)*exp(-z/2)"),
    "chi": _build_scale_form("z^(df - 1)*exp(-z^2/2)"),
    "nakagami": _build_scale_form("z^(2*nu - 1)*exp(-nu*z^2)"),
    "rayleigh": _build_scale_form("z*exp(-z^2/2)"),
    "maxwell": _build_scale_form("z^2*exp(-z^2/2)"),
    "halfnorm": _build_scale_form("exp(-z^2/2)"),
    "halfcauchy": _build_scale_form("1/(1 + z^2)"),
    "levy": _build_scale_form("z^(-3/2)*exp(-1/(2*z))"),
    "lognorm": _build_scale_form("exp(-log(z)^2/(2*s^2))/z"),
    "weibull_min": _build_scale_form("z^(c - 1)*exp(-z^c)"),
    "invweibull": _build_scale_form("z^(-c - 1)*exp(-z^-c)"),
    "invgauss": _build_scale_form("z^(-3/2)*exp(-(z/mu0^2 + 1/z)/2)"),
    "fisk": _build_scale_form("z^(c - 1)/(1 + z^c)^2"),
    "burr12": _build_scale_form("z^(c - 1)/(1 + z^c)^(d + 1)"),
    "lomax": _build_scale_form("(1 + z)^(-c - 1)"),
    "pareto": _build_scale_form("z^(-b - 1)", "z > 1"),
    "powerlaw": _build_scale_form("z^(a - 1)", "0 < z < 1"),
    "genpareto": CatalogueEntry("(1 + c*z)^(-1/c - 1)", "scale", "z > 0 and c*z > -1", real=("c",)),
    "vonmises": CatalogueEntry("exp(kappa*cos(z))", "rotation"),
}


def is_scipy_distribution(source: object) -> bool:
    # None can exist before its module is loaded, and that module is slow to load.
    return "scipy.stats" in sys.modules and isinstance(
        getattr(source, "dist", source), stats.rv_continuous | stats.rv_discrete
    )


def read_scipy_distribution(source: ScipyDistribution) -> tuple[CatalogueEntry, dict[str, sp.Expr]]:
    """The kind's form, and the exact values of `loc`, `scale` and any frozen shapes."""
    kind = getattr(source, "dist", source)
    if kind.name not in STANDARD_FORMS or type(kind) is not type(getattr(stats, kind.name)):
        raise MinimaxError(
            f"the scipy.stats distribution {kind.name!r} has no known formula: give its density "
            f"in z. The known kinds are {', '.join(sorted(STANDARD_FORMS))}"
        )
    names = [*(kind.shapes or "").replace(",", " ").split(), "loc", "scale"]
    arguments = {"loc": 0, "scale": 1} | dict(zip(names, getattr(source, "args", ()), strict=False))
    arguments |= getattr(source, "kwds", {})
    values = {n: read_exact_number(v, f"{n} of {kind.name}") for n, v in arguments.items()}
    form = STANDARD_FORMS[kind.name]
    for name, value in values.items():
        if name not in ("loc", *form.real) and not value.is_positive:
            raise MinimaxError(f"{name} of {kind.name} must be positive, not {arguments[name]}")
    # A shape cannot be called mu, which is the group's location.
    return form, {"mu0" if name == "mu" else name: value for name, value in values.items()}
