"""What every kind of `MarginalLikelihood` shares."""

import pickle

import pytest
import sympy as sp

import minimaxsym as mm
from minimaxsym.symbolic.exact import substitute_sample

CIRCLE = mm.Group("z + theta", period="2*pi")
KINDS = {
    "line": ("gamma", "scale", {}),
    "signed-line": ("exponential", "scale", {"signed": True}),
    "circle": ("exp(2*cos(z))", CIRCLE, {}),
    "action": ("exp(-z^2/2)", mm.Group("z/(1 + a*z)"), {}),
    "coordinates": ("uniform", "location", {"dim": 2}),
    "shared-scale": ("uniform", "location-scale", {"dim": "d"}),
    "normal": ("normal", "triangular", {"dim": "d"}),
    "regression": ("normal", "regression-scale", {"dim": "d"}),
    "parallelogram": ("uniform", "affine", {"dim": 2}),
    "unreduced": ("laplace", "regression", {"dim": 2}),
}


def derive_kind(kind):
    density, group, options = KINDS[kind]
    return mm.derive(density, group, **options).marginal_likelihood


@pytest.mark.parametrize("kind", KINDS)
def test_each_builder_fills_the_interface(kind):
    marginal = derive_kind(kind)
    assert marginal.kind == kind
    kinds = [step.kind for step in marginal.steps]
    outline = [kinds.index(name) for name in ("model", "prior", "marginal", "ratio", "guarantee")]
    assert outline == sorted(outline)
    assert marginal.joint_density.has(mm.n) or marginal.joint_density.has(
        *marginal.pooling.values()
    )
    assert not marginal.formula.has(mm.n, mm.y, *marginal.pooling.values())
    restored = pickle.loads(pickle.dumps(marginal))
    assert (restored.density, restored.code_length) == (marginal.density, marginal.code_length)


@pytest.mark.parametrize("kind", ["line", "signed-line", "circle"])
def test_the_density_and_joint_density_are_ratios_of_the_formula(kind):
    marginal = derive_kind(kind)
    sign = -1 if kind == "signed-line" else 1
    sample = [sign * sp.Rational(k, 7) for k in (9, 4, 16, 11)]
    constants = dict.fromkeys(marginal.family.constants, sp.Rational(5, 2))

    def evaluate_formula(formula, size, future_size=1):
        values = {**constants, mm.m: sp.S(size), mm.n: sp.S(future_size), mm.y: sample[size % 4]}
        return float(substitute_sample(formula, marginal.statistics, sample, values))

    two, three, four = (evaluate_formula(marginal.formula, size) for size in (2, 3, 4))
    assert evaluate_formula(marginal.density, 2) == pytest.approx(three / two, rel=1e-12)
    assert evaluate_formula(marginal.joint_density, 2, 2) == pytest.approx(four / two, rel=1e-12)
    assert sp.exp(-evaluate_formula(marginal.code_length, 2, 2)) == pytest.approx(four / two)


def test_regression_with_a_conjugate_prior_on_the_scale_has_a_density():
    """The prior adds 2 to the residual sum of squares, and 2 degrees of freedom."""
    q = mm.derive("normal", "regression-scale", dim="d", prior="exp(-1/sigma^2)/sigma^3")
    assert q.name == (
        "Student-t with m + 2 - d degrees of freedom, centre yhat and scale "
        "sqrt((RSS_m + 2)*(h + 1)/(m + 2 - d))"
    )
