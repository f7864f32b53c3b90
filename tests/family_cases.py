"""Families in many spellings, by the form that the engine must find for them."""

from functools import cache
from math import inf

from haar_quadrature import Case

import minimaxsym as mm

BOTH = "location-scale"
POSITIVE, NEGATIVE, UNIT = (0, inf), (-inf, 0), (0, 1)
MIXED = {"data": (-0.7, 1.6, 0.4, -0.2), "points": (-1.9, -0.3, 0.9, 3.5)}
NEGATIVE_SAMPLE = {"data": (-0.9, -1.6, -1.3, -1.05), "points": (-1.75, -1.2, -0.85)}
UNIT_SAMPLE = {"data": (0.2, 0.45, 0.7), "points": (0.1, 0.5, 0.9)}

CLOSED = [
    # Gaussian kernel
    Case("exp(-z**2/(2*s**2))", "location", constants={"s": 1.5}),
    Case("exp(-(z-3)**2)", BOTH),
    Case("7*2**(-z**2 + 3*z)", "location"),
    Case("exp(-z**2/2)", "location", POSITIVE),
    Case("exp(-(z+1)**2)", "location", (-inf, 0.5)),
    Case("exp(-z**2/2)", "location", (-1, 2)),
    Case("exp(-log(z)**2/(2*s**2))/z", "scale", POSITIVE, constants={"s": 0.7}),
    Case("z**(2-log(z))", "scale", (1, inf)),
    Case("exp(-log(-z)**2)", "scale", (-3, 0), **NEGATIVE_SAMPLE),
    Case("exp(-log(abs(z))**2)", "scale", **MIXED),
    # exponential kernel
    Case("exp(-z)", "location", POSITIVE),
    Case("3**z", "location", (-inf, 2)),
    Case("exp(-abs(z))", BOTH, (2, inf)),
    Case("exp(2*z)", BOTH, NEGATIVE),
    Case("exp(-z)", "location", UNIT),
    Case("exp(a*z)", "location", (-1, 2), constants={"a": 0.6}),
    Case("1", "location", (-0.5, 0.5)),
    Case("1", BOTH, (-1, 3)),
    Case("1", "scale", UNIT),
    Case("1", "scale", (1, 3)),
    Case("1", "scale", (-2, -0.5), **NEGATIVE_SAMPLE),
    Case("1", "scale", (-1, 1), **MIXED),
    Case("1", "scale", (-1, 2), **MIXED),
    Case("z**2", "scale", (-1, 2), **MIXED),
    Case("z**(-a-1)", "scale", (2, inf), constants={"a": 2.2}),
    Case("z**(a-1)", "scale", UNIT, constants={"a": 2.5}),
    Case("1/z", "scale", (1, 4)),
    Case("z**-a", "scale", (1, 4), constants={"a": 2.5}),
    Case("z**-a", "scale", (1, 4), constants={"a": 1}),
    Case("-1/z**3", "scale", (-inf, -1), **NEGATIVE_SAMPLE),
    # generalised gamma kernel
    Case("exp(-z**2/2)", "scale", **MIXED),
    Case("exp(-z**2/2)", "scale", NEGATIVE, **NEGATIVE_SAMPLE),
    Case("z**(k-1)*exp(-z)", "scale", POSITIVE, constants={"k": 2.5}),
    Case("z**(a-1)*exp(-(z/3)**p)", "scale", POSITIVE, constants={"a": 2.5, "p": 1.7}),
    Case("z**(-k-1)*exp(-z**-k)", "scale", POSITIVE, constants={"k": 1.8}),
    Case("sqrt(1/z**3)*exp(-1/(2*z))", "scale", POSITIVE),
    Case("-z*exp(-z**2)", "scale", NEGATIVE, **NEGATIVE_SAMPLE),
    Case("z**2*10**(-abs(z)**3)", "scale", **MIXED),
    Case("exp(-abs(z)-z/2)", "scale", **MIXED),
    Case("exp(-z**4)", "scale", **MIXED),
    Case("exp(-z)", "scale", (1, inf)),
    Case("exp(-z)", "scale", UNIT),
    Case("exp(z)", "scale", UNIT),
    Case("exp(-z)/z", "scale", (1, inf)),
    Case("exp(-z)/z**2", "scale", (1, 4)),
    Case("z**-3*exp(-1/z)", "scale", (0.5, inf)),
    Case("exp(-z)", "scale", (-1, inf), **MIXED),
    Case("exp(-z)", "scale", (-1, inf), points=(-2, 0.5, 3)),
    Case("exp(-z)", "scale", (-1, inf), data=(-0.5, -1.5, 0.2), points=(-2, -1, 3)),
    Case("exp(-z**2/2)", "scale", (-inf, 1), **MIXED),
    Case("exp(-z**2/2)", "scale", (-1, 2), **MIXED),
    Case("exp(-z-exp(-z))", "location"),
    Case("exp(k*z)/exp(2*exp(z/3))", "location", constants={"k": 1.5}),
    Case("2**z*exp(-2**z)", "location"),
    Case("exp(z-exp(z))", "location", POSITIVE),
    Case("exp(-exp(z))", "location", POSITIVE),
    Case("exp(-z-exp(-z))", "location", (-1, 2)),
    Case("exp(-z)", BOTH, UNIT),
    Case("exp(2*z)", BOTH, (-1, 1)),
    # Bessel kernel
    Case("z**(-3/2)*exp(-a*(z-1)**2/(2*z))", "scale", POSITIVE, constants={"a": 2}),
    Case("z*exp(-z**2-3/z**2)", "scale", POSITIVE),
    Case("exp(-z**2-1/z**2)", "scale", **MIXED),
    Case("exp(-a*cosh(z))", "location", constants={"a": 1.5}),
    Case("exp(z/2-sinh(z-1)**2)", "location"),
    # transforms, priors and negative scales
    Case("exp(-z**2/2)", BOTH, transform="log(y)"),
    Case("exp(-z**2/2)", BOTH, transform="log(y/(1-y))", **UNIT_SAMPLE),
    Case("exp(-z)", BOTH, POSITIVE, transform="-log(y)"),
    Case("exp(-z)", "scale", POSITIVE, transform="1/y"),
    Case("exp(-z)", "scale", POSITIVE, transform="-log(y)", **UNIT_SAMPLE),
    Case("1", "scale", UNIT, transform="y**k", constants={"k": 2.5}),
    Case("exp(-z**2/2)", "location", transform="y+y**3"),
    Case("exp(-z**2/2)", BOTH, prior="1/sigma**2"),
    Case("exp(-z**2/2)", "location", prior="exp(a*mu)", constants={"a": 0.5}),
    Case("exp(-z**2/2)", "location", prior="exp(-mu**2)"),
    Case("exp(-z)", "scale", POSITIVE, prior="exp(-1/sigma)/sigma"),
    Case("exp(-z)", BOTH, POSITIVE, signed=True),
    Case("exp(-abs(z)-z/2)", "scale", signed=True, **MIXED),
]
FINITE_SUMS = [
    Case("exp(-abs(z))", "location"),
    Case("exp(-abs(z))", BOTH),
    Case("exp(-2*abs(z-1)+z)", "location", kinks=(1,)),
    Case("exp(-2*abs(z-1)+z)", BOTH, data=(0.9, 1.6, 1.3), points=(1.2,), kinks=(1,)),
    Case("exp(-abs(z-1)-abs(z+1))", "location", kinks=(-1, 1), **MIXED),
    Case("exp(-abs(z))", "location", (-1, 2)),
    Case("exp(-abs(z))", "location", (-1, inf), **MIXED),
    Case("exp(-abs(z))", "location", transform="log(y)"),
    Case("1/(1+z**2)", "location", **MIXED),
    Case("1/(s**2+(z-1)**2)**2", "location", constants={"s": 1.5}),
    Case("(1+z**2/5)**-3", "location"),
    Case("(2+z**2)/(1+z**4)", "location"),
    Case("exp(-z)/(1+exp(-z))**2", "location"),
    Case("exp(2*z)/(3+exp(z))**3", "location"),
    Case("1/cosh(z)", "location"),
    Case("1/cosh(z/2)**2", "location", transform="log(y)"),
    Case("z**(k-1)/(1+z**k)**2", "scale", POSITIVE, constants={"k": 2.5}),
    Case("1/(1+(z-1)**2)", "scale", **MIXED),
    Case("1/(1+z**2)", "scale", POSITIVE),
]
ONE_INTEGRAL = [
    Case("exp(-z-exp(-z))", BOTH),
    Case("exp(z-exp(z))", BOTH, transform="log(y)"),
    Case("exp(-z**2/2)", BOTH, POSITIVE),
    Case("(z-1)**2*exp(-z)", BOTH, (1, inf)),
    Case("exp(-z**4)", "location"),
    Case("exp(-(z-1)**2/2)", "scale", **MIXED),
    Case("z*(1-z)", "location", UNIT),
    Case("1/(1+z)**3", "scale", (1, 4)),
]


# The closed forms that textbooks list.
CLASSIC = [
    Case("exp(-z**2/(2*s**2))", "location", constants={"s": 1.5}),
    Case("exp(-z**2/2)", "scale", **MIXED),
    Case("exp(-z**2/2)", BOTH),
    Case("exp(-z**2/2)", BOTH, transform="log(y)"),
    *(Case("exp(-z)", group, POSITIVE) for group in ("location", "scale", BOTH)),
    Case("exp(-z)", BOTH, POSITIVE, transform="log(y)"),
    *(Case("1", group, UNIT) for group in ("location", "scale", BOTH)),
    *(Case("exp(-z**2/2)", group, POSITIVE) for group in ("location", "scale")),
    Case("z**(k-1)*exp(-z)", "scale", POSITIVE, constants={"k": 2.5}),
    Case("z**(k-1)*exp(-z**k)", "scale", POSITIVE, constants={"k": 1.7}),
    Case("z*exp(-z**2/2)", "scale", POSITIVE),
    Case("exp(-abs(z))", "scale", **MIXED),
    Case("z**(-k-1)*exp(-1/z)", "scale", POSITIVE, constants={"k": 3.2}),
    Case("z**(-a-1)", "scale", (1, inf), constants={"a": 2.2}),
    Case("z**(a-1)", "scale", UNIT, constants={"a": 2.5}),
    Case("exp(-z-exp(-z))", "location"),
    Case("z**(-3/2)*exp(-a*(z-1)**2/(2*z))", "scale", POSITIVE, constants={"a": 2}),
    Case("exp(-a*cosh(z))", "location", constants={"a": 1.5}),
]
TWO_INTEGRALS = [
    Case("exp(-z)/(1+exp(-z))**2", BOTH),
    Case("(1+z**2/4)**(-5/2)", BOTH, **MIXED),
    Case("z*(1-z)", BOTH, UNIT),
    Case("exp(-z-exp(-z))", BOTH, signed=True),
    Case("exp(-z-exp(-z))", BOTH, prior="1/sigma**2"),
]


@cache
def _derive_cached(density, group, **options):
    return mm.derive(density, group, **options)


def derive_case(case):
    """The case's derivation, shared between tests."""
    return _derive_cached(case.density, case.group, **case.options)


def fit_case(case):
    return derive_case(case).fit(case.data, **case.constants)
