"""The check `definition`: a certificate, its verdict, and its proof as steps that can be read."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import cast

import sympy as sp

from minimaxsym.checker.check import check_certificate
from minimaxsym.checker.report import FAILED, Report
from minimaxsym.checker.table import SYMBOLS, TABLE, read_table_formula
from minimaxsym.families.groups import choose_unused_name
from minimaxsym.families.signs import infer_sign_on_interval
from minimaxsym.symbolic.collection import collect_powers
from minimaxsym.symbolic.groups.vector import build_vector_integral_step
from minimaxsym.symbolic.integrate import Integration
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.rules.rule import Evidence
from minimaxsym.symbolic.steps import DENSITY, LIKELIHOOD, MARGINAL, Phrase, Step, join_formulas
from minimaxsym.symbols import m, n, x, y
from minimaxsym.verification.certificate import (
    Fields,
    NoCertificateError,
    build_certificate,
    list_mass_integrations,
)

_VECTOR_IDENTITIES = {
    "normal": (
        "The sum of squares in the likelihood splits into that about the sample's centre and a "
        "quadratic form in any location. A further value adds a term of rank one, so the matrix "
        "determinant lemma updates each determinant."
    ),
    "regression": (
        "The sum of squares in the likelihood splits into the residual sum and a quadratic form in "
        "the coefficients. A further row adds a term of rank one to the information matrix, which "
        "updates its determinant and the residual sum."
    ),
    "parallelogram": (
        "In the rows of the inverse matrix, the likelihood is a power of their cross product, on a "
        "set of locations whose area is a product of two linear factors. Integrating along rays "
        "leaves the integral over the polygon, which is finite unless the data are collinear."
    ),
}


class DefinitionProof:
    """`report` is the checker's, or None for the `reason` why there is no certificate."""

    def __init__(self, marginal: MarginalLikelihood) -> None:
        self.marginal, self.reason = marginal, ""
        self.certificate: Fields = {}
        self.report: Report | None = None
        try:
            self.certificate = build_certificate(marginal)
        except NoCertificateError as error:
            self.reason = f"There is no proof: {error.reason}."
        else:
            self.report = check_certificate(self.certificate)
            last = self.report.checks[-1]
            self.reason = f"The certificate stops at its step {last.name!r}. {last.detail}"

    @property
    def is_proved(self) -> bool:
        return bool(self.report)

    @property
    def is_rejected(self) -> bool:
        """Whether a step is false in some case, and not merely undecided."""
        return self.report is not None and self.report.checks[-1].status == FAILED

    @property
    def holds_for_right_haar(self) -> bool:
        """Whether the certificate is accepted with the right Haar density as its prior."""
        if self.marginal.family.prior is None:
            return self.is_proved
        family = {**cast("Fields", self.certificate["family"]), "prior": "right Haar"}
        return check_certificate(self.certificate | {"family": family}).ok

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The certificate in words. Each of its statements has been checked."""
        if not self.is_proved:
            return ()
        marginal = self.marginal.component or self.marginal
        is_line = marginal.kind in ("line", "circle")
        steps = _explain_line(marginal) if is_line else _explain_vectors(marginal)
        return (*_explain_reduction(self.marginal), *steps, *_explain_ratio(marginal))


def _explain_reduction(marginal: MarginalLikelihood) -> Iterator[Step]:
    if marginal.kind == "coordinates":
        text = "The integral is a product over the coordinates, so the proof is for any one."
    elif marginal.kind == "signed-line":
        text = "All values share the scale's sign. Each sign is checked; this is the positive one."
    elif getattr(marginal.family.group, "reparameterization", None):
        text = (
            "The stated parameters map one-to-one onto those of the built-in group, and the two "
            "groups act alike in the new coordinate. So the two integrals differ by a constant."
        )
    else:
        return
    yield Step("reduction", Phrase(text))


def _explain_line(marginal: MarginalLikelihood) -> Iterator[Step]:
    for integration in list_mass_integrations(marginal.family):
        yield _explain_integral("mass", integration, marginal)
    point = {x: marginal.family.transform.formula}
    if updates := [(p, marginal.update[s].xreplace(point)) for s, p in marginal.pooling.items()]:
        template = "For {} and the future value {}, the definitions expand to these identities."
        yield Step("update", Phrase(template, sp.Eq(n, 1), y), tuple(updates))
    for part in marginal.parts:
        template = (
            "At {} this formula is the density of one value, and the update multiplies it by the "
            "density of {}. The ranges of the integrals follow in the same way, as intersections. "
            "By induction on {} it is the likelihood on those ranges, and outside them that is 0."
        )
        value = part.likelihood.value / (marginal.mass**m if marginal.kind == "line" else 1)
        likelihood = value * marginal.multiply_factors(1, m)
        yield Step("induction", Phrase(template, sp.Eq(m, 1), y, m), ((LIKELIHOOD, likelihood),))
        for integration in part.integrations:
            yield _explain_integral("integral", integration, marginal)


def _explain_vectors(marginal: MarginalLikelihood) -> Iterator[Step]:
    group = marginal.family.group
    likelihoods = tuple((LIKELIHOOD, collect_powers(p.likelihood.value)) for p in marginal.parts)
    yield Step("identities", Phrase(_VECTOR_IDENTITIES[marginal.kind]), likelihoods)
    for part in marginal.parts:
        for integration in part.integrations:
            if integration.variable == group.scale:
                yield _explain_integral("integral", integration, marginal)
            elif integration.variable == group.location:
                (entry,) = (evidence.entry for evidence in integration.evidence)
                text = Phrase(f"The integral over {{}} is the {entry} integral.", group.location)
                yield Step(
                    "integral", text, build_vector_integral_step(integration).equations, entry
                )
        if evidence := part.matrix_evidence:
            a, k = (evidence.arguments[name] for name in "ak")
            template = (
                f"What remains is the {evidence.entry} integral over {{}}, with the rate {{}} "
                "in the exponent and the power {} of the determinant. It converges for {}."
            )
            text = Phrase(template, group.parameters[-1], a, -k, marginal.conditions[0])
            yield Step("integral", text, (), evidence.entry)


def _explain_integral(kind: str, integration: Integration, marginal: MarginalLikelihood) -> Step:
    """The substitution that turns each term into an entry of the checker's table."""
    family = marginal.family
    used_names = map(str, (*family.constants, *family.group.parameters, family.dim))
    t = sp.Symbol(choose_unused_name("tuv", [*used_names]), real=True)
    entries = " and ".join(dict.fromkeys(evidence.entry for evidence in integration.evidence))
    if all(evidence.substitution == integration.variable for evidence in integration.evidence):
        t = integration.variable
    substitutions = dict.fromkeys(sp.Eq(t, e.substitution) for e in integration.evidence)
    text = Phrase("The base density is positive on this range. " if kind == "mass" else "")
    if t == integration.variable:
        text += Phrase("Over {} this is", t)
    else:
        text += Phrase("Substituting ") + join_formulas(", ", *substitutions) + " gives"
    text += f" the standard {entries} integral"
    if bounds := _list_bounds(integration):
        text += Phrase(", which converges since ") + join_formulas(" and ", *bounds)
    limits = (integration.variable, integration.lower, integration.upper)
    original = sp.Integral(expand_masses(integration.integrand), limits)
    total = sp.Add(*(_build_table_integral(e, integration, t) for e in integration.evidence))
    equations = ((original, total), (total, expand_masses(integration.value)))
    return Step(kind, text + ".", equations[total == original :], entries)


def _list_bounds(integration: Integration) -> Iterable[sp.Basic]:
    values = (r.positive for r in integration.requirements if r.positive.free_symbols)
    return dict.fromkeys(sp.Gt(value, 0, evaluate=False) for value in values)


def _build_table_integral(evidence: Evidence, integration: Integration, t: sp.Symbol) -> sp.Expr:
    variable, substitution = integration.variable, evidence.substitution
    arguments = {SYMBOLS[name]: value for name, value in evidence.arguments.items()}
    kernel = read_table_formula(TABLE[evidence.entry].kernel).xreplace(
        arguments | {SYMBOLS["t"]: t}
    )
    pole = -sp.oo if substitution.has(sp.log) else sp.oo  # the limit where substitution fails
    ends = [substitution.subs(variable, end) for end in (integration.lower, integration.upper)]
    ends = [pole if end.has(sp.zoo) else end for end in ends]
    slope = substitution.diff(variable)
    if slope.is_negative or (
        not slope.is_positive
        and infer_sign_on_interval(slope, variable, integration.lower, integration.upper) == -1
    ):
        ends.reverse()
    return evidence.factor * sp.Integral(kernel, (t, *ends))


def _explain_ratio(marginal: MarginalLikelihood) -> Iterator[Step]:
    text = Phrase("So for ") + join_formulas(", ", *marginal.conditions)
    text += ", the integral of the likelihood against the prior is as follows."
    yield Step("marginal", text, ((MARGINAL, marginal.formula),))
    template = (
        "The same formula at {} and the updated statistics is the marginal with {} in the sample. "
        "In each case of their order, the quotient of the two marginals cancels against the "
        "density below; for {} values it is the joint density."
    )
    yield Step("ratio", Phrase(template, m + 1, y, n), ((DENSITY, marginal.density),))
