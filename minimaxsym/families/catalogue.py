"""Named base densities. An entry specifies a family as a user would, and holds no result."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from minimaxsym.errors import MinimaxError

type PriorText = tuple[str, str, str]  # a density in the constant, and the ends of its range


@dataclass(frozen=True)
class CatalogueEntry:
    """A base density with its default group."""

    density: str
    group: str
    support: str | None = None
    transform: str | None = None
    dim: int = 1
    real: tuple[str, ...] = ()  # the constants that may be zero or negative
    # The usual parameters in mu, sigma and the constants; by default, location and scale.
    parameters: Mapping[str, str] = field(default_factory=dict)
    default_priors: Mapping[str, PriorText] = field(default_factory=dict)  # by constant
    # For a family of log Y: its entry when only the scale of Y is unknown.
    known_shape: CatalogueEntry | None = None
    is_default_candidate: bool = True  # whether `compare` ranks it when no family is named


def _build_known_shape(density: str, shape: str, support: str = "z > 0") -> CatalogueEntry:
    return CatalogueEntry(density, "scale", support, parameters={"shape": shape, "scale": "sigma"})


_LOCATION_SCALE = "location-scale"
_SHAPE_AND_SCALE_OF_LOG = {"shape": "1/sigma", "scale": "exp(mu)"}
_TAIL_SHAPE_PRIOR = {"xi": ("1", "-1", "1")}
CATALOGUE = {
    "normal": CatalogueEntry(
        "exp(-z**2/2)", _LOCATION_SCALE, parameters={"mean": "mu", "sd": "sigma"}
    ),
    "lognormal": CatalogueEntry(
        "exp(-z**2/2)",
        _LOCATION_SCALE,
        transform="log(y)",
        parameters={
            "meanlog": "mu",
            "sdlog": "sigma",
            "geometric_mean": "exp(mu)",
            "geometric_sd": "exp(sigma)",
        },
        known_shape=CatalogueEntry(
            "exp(-log(z)**2/(2*sigma**2))/z",
            "scale",
            "z > 0",
            # The known shape is called sigma, so the group's scale is called tau.
            parameters={
                "meanlog": "log(tau)",
                "sdlog": "sigma",
                "geometric_mean": "tau",
                "geometric_sd": "exp(sigma)",
            },
        ),
    ),
    "uniform": CatalogueEntry(
        "1", _LOCATION_SCALE, "0 < z < 1", parameters={"lower": "mu", "upper": "mu + sigma"}
    ),
    "two-parameter-exponential": CatalogueEntry("exp(-z)", _LOCATION_SCALE, "z > 0"),
    "pareto": CatalogueEntry(
        "exp(-z)",
        _LOCATION_SCALE,
        "z > 0",
        "log(y)",
        parameters=_SHAPE_AND_SCALE_OF_LOG,
        known_shape=_build_known_shape("z**(-a-1)", "a", "z > 1"),
    ),
    "gumbel": CatalogueEntry("exp(-z-exp(-z))", _LOCATION_SCALE),
    "gev": CatalogueEntry(
        "(1+xi*z)**(-1/xi-1)*exp(-(1+xi*z)**(-1/xi))",
        _LOCATION_SCALE,
        "1 + xi*z > 0",
        real=("xi",),
        parameters={"location": "mu", "scale": "sigma", "shape": "xi"},
        default_priors=_TAIL_SHAPE_PRIOR,
    ),
    "weibull": CatalogueEntry(
        "exp(z-exp(z))",
        _LOCATION_SCALE,
        transform="log(y)",
        parameters=_SHAPE_AND_SCALE_OF_LOG,
        known_shape=_build_known_shape("z**(k-1)*exp(-z**k)", "k"),
    ),
    "frechet": CatalogueEntry(
        "exp(-z-exp(-z))",
        _LOCATION_SCALE,
        transform="log(y)",
        parameters=_SHAPE_AND_SCALE_OF_LOG,
        known_shape=_build_known_shape("z**(-k-1)*exp(-z**-k)", "k"),
        is_default_candidate=False,
    ),
    "logistic": CatalogueEntry("exp(-z)/(1+exp(-z))**2", _LOCATION_SCALE),
    "loglogistic": CatalogueEntry(
        "exp(-z)/(1+exp(-z))**2",
        _LOCATION_SCALE,
        transform="log(y)",
        parameters=_SHAPE_AND_SCALE_OF_LOG,
        known_shape=_build_known_shape("z**(k-1)/(1+z**k)**2", "k"),
        is_default_candidate=False,
    ),
    "laplace": CatalogueEntry("exp(-abs(z))", _LOCATION_SCALE),
    "cauchy": CatalogueEntry("1/(1+z**2)", _LOCATION_SCALE),
    "student-t": CatalogueEntry(
        "(1+z**2/nu)**(-(nu+1)/2)",
        _LOCATION_SCALE,
        parameters={"location": "mu", "scale": "sigma", "degrees_of_freedom": "nu"},
        # Integrable, since the marginal tends to the normal's; above 1, since ties diverge near 0.
        default_priors={"nu": ("nu*exp(-nu/10)", "1", "oo")},
    ),
    "skew-normal": CatalogueEntry(
        "exp(-z**2/2)*Phi(alpha*z)",
        _LOCATION_SCALE,
        real=("alpha",),
        parameters={"location": "mu", "scale": "sigma", "shape": "alpha"},
        is_default_candidate=False,
    ),
    "exponential": CatalogueEntry(
        "exp(-z)", "scale", "z > 0", parameters={"scale": "sigma", "rate": "1/sigma"}
    ),
    "gamma": CatalogueEntry(
        "z**(k-1)*exp(-z)",
        "scale",
        "z > 0",
        parameters={"shape": "k", "scale": "sigma", "rate": "1/sigma"},
        default_priors={"k": ("1/k", "0", "oo")},
    ),
    "gpd": CatalogueEntry(
        "(1+xi*z)**(-1/xi-1)",
        "scale",
        "z > 0 and 1 + xi*z > 0",
        real=("xi",),
        parameters={"scale": "sigma", "shape": "xi"},
        default_priors=_TAIL_SHAPE_PRIOR,
    ),
    "rayleigh": CatalogueEntry("z*exp(-z**2/2)", "scale", "z > 0"),
    "half-normal": CatalogueEntry("exp(-z**2/2)", "scale", "z > 0"),
    "maxwell": CatalogueEntry("z**2*exp(-z**2/2)", "scale", "z > 0", is_default_candidate=False),
    "levy": CatalogueEntry("z**(-3/2)*exp(-1/(2*z))", "scale", "z > 0", is_default_candidate=False),
    "inverse-gaussian": CatalogueEntry(
        "z**(-3/2)*exp(-phi*(z+1/z)/2)",
        "scale",
        "z > 0",
        parameters={"mean": "sigma", "shape": "phi*sigma"},
        is_default_candidate=False,
    ),
    "shifted-exponential": CatalogueEntry("exp(-z)", "location", "z > 0"),
    "von-mises": CatalogueEntry("exp(kappa*cos(z))", "rotation", is_default_candidate=False),
    "parallelogram": CatalogueEntry("1", "affine", "0 < z < 1", dim=2),
}
# The default prior of rho. Equicorrelation is valid for every sample size only if rho >= 0.
CORRELATION_PRIORS: dict[str, PriorText] = {
    "ar1": ("1", "-1", "1"),
    "equicorrelation": ("1", "0", "1"),
}


def find_name(text: str) -> str | None:
    """The catalogue name that equals `text`, ignoring case, spaces and hyphens."""
    return next(
        (name for name in CATALOGUE if _normalize_name(name) == _normalize_name(text)), None
    )


def select_entry(name: str, group: object) -> CatalogueEntry:
    """The entry's form under a group that may not be its default one."""
    entry = CATALOGUE[name]
    if entry.known_shape and group == "location":
        raise MinimaxError(
            f"{name} is a family of log Y, so it has no location group: use "
            '"scale" (known shape) or "location-scale" (unknown shape)'
        )
    return entry.known_shape if entry.known_shape and group == "scale" else entry


def build_unknown_name_error(text: str) -> MinimaxError:
    """The error for a word that names no entry."""
    matches = get_close_matches(re.sub("^gaussian", "normal", text.lower()), CATALOGUE, n=1)
    hint = f"did you mean {matches[0]!r}?" if matches else f"it holds {', '.join(CATALOGUE)}."
    return MinimaxError(
        f"{text!r} is not in the catalogue: {hint} Any other family needs a density in z "
        "and a group"
    )


def _normalize_name(text: str) -> str:
    return text.strip().lower().translate(str.maketrans("é", "e", " _-"))
