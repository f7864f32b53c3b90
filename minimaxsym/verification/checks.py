"""The driver of `verify`.

A claim is proved, or else refuted by a counterexample, or else inconclusive. The definition is
proved by a certificate, from which the other properties follow; without one, each is tested
numerically.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Self

import sympy as sp

from minimaxsym.checker.report import (
    FAILED,
    INCONCLUSIVE,
    NUMERIC,
    PROVED,
    UNCHECKED,
    Check,
    Report,
)
from minimaxsym.errors import MinimaxError
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.reporting.text import format_step
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.vector_notation import Component
from minimaxsym.verification.claims import get_sign_statistic, read_claim, restrict_claim
from minimaxsym.verification.definition import DefinitionProof
from minimaxsym.verification.numeric.comparison import (
    CheckMessages,
    NumericComparison,
    run_comparisons,
)
from minimaxsym.verification.numeric.line import LineChecks
from minimaxsym.verification.numeric.prior import build_translation, prove_relative_invariance
from minimaxsym.verification.prover.equivalence import EquivalenceProver
lazy from minimaxsym.verification.counterexamples.search import CounterexampleSearch
lazy from minimaxsym.verification.extensions import verify_extension
lazy from minimaxsym.verification.numeric.actions import ActionChecks
lazy from minimaxsym.verification.numeric.vectors import VectorChecks

type NumericChecks = LineChecks | ActionChecks | VectorChecks

_MAX_DIM = 12
_SYMBOLIC_DIMS = (2, 3)  # at which a formula for any dimension is tested
_MAX_INTEGRATED_SIZE, _MAX_INTEGRATED_SAMPLES = 40, 3

_CLAIM_MESSAGES = CheckMessages(
    "The claim equals the derived q*, wherever q* exists.",
    "The claim could not be proved equal to the derived q*, and no counterexample was found.",
    "The claim differs from the derived q*.",
    ("claim", "q*"),
)
_PROPERTY_MESSAGES = {
    "normalisation": CheckMessages(
        "By the definition and Tonelli's theorem, it integrates to 1.",
        "It integrates to 1, for small samples.",
        "It does not integrate to 1.",
        ("integral", "expected"),
    ),
    "invariance": CheckMessages(
        "By the definition, it is unchanged when the group acts on the data and y together.",
        "It is unchanged when the group acts on a small sample and y together.",
        "It changes when the group acts on the data and y together.",
        ("after", "before"),
    ),
    "prior": CheckMessages(
        "The prior is unchanged by translation on the right.",
        "The prior is unchanged by translation on the right.",
        "The prior is not right invariant, so the paper's theorems do not cover this rule.",
        ("after", "before"),
    ),
    "chain rule": CheckMessages(
        "By the definition, the joint density is the product of one-step densities.",
        "The joint density of a short block is the product of one-step densities.",
        "The joint density is not the product of one-step densities.",
        ("joint", "product"),
    ),
    "quadrature": CheckMessages(
        "No numeric method reaches this family, but the equality is the definition.",
        "It agrees with numeric integration of the definition, M(m + 1) / M(m).",
        "It differs from numeric integration of the definition, M(m + 1) / M(m).",
        ("formula", "definition"),
    ),
}
_DEFINITION_DETAIL = (
    "The marginal is the integral of the likelihood against the prior, and q* is the ratio of "
    "marginals, for all m and n."
)
_COMPONENT_SUBJECTS = {
    "signed-line": ", for positive values",
    "coordinates": ", in each coordinate",
}


def verify_marginal(
    marginal: MarginalLikelihood,
    claim: object = None,
    constants: Mapping[str, sp.Expr] | None = None,
) -> Report:
    """Check the density of `marginal` or, in its place, a claim, which may name `constants`."""
    if marginal.kind in ("correlated", "shrinkage", "markov"):
        return verify_extension(marginal, claim)
    family, component = marginal.family, marginal.component or marginal
    subject = f"q* of the {family.name or 'stated'} family, {family.group.name} group"
    component_subject = subject + _COMPONENT_SUBJECTS.get(marginal.kind, "")
    derived = Verifier(component, component.density)
    if claim is None:
        return Report(component_subject, (*derived.check_derivation(marginal),))
    verifier = Verifier.from_claim(marginal, claim, constants or {})
    subject = f"A claim for {subject if verifier.marginal is marginal else component_subject}"
    try:
        first = verifier.check_claim()
        if not first.ok:
            detail = "The claim is not shown to be q*, and so not to be the ratio of marginals."
            definition = Check("definition", first.status, detail)
            return Report(subject, (first, *verifier.check_properties(), definition))
    except KeyError, IndexError, NameError, NotImplementedError, OverflowError, TypeError:
        raise MinimaxError(
            "claim cannot be evaluated: check its indices, limits and functions"
        ) from None
    return Report(subject, (first, *derived.check_derivation(marginal)))


def _has_coordinates(claim: object) -> bool:
    """Whether a claim is about the whole vector y, and not about one coordinate."""
    if isinstance(claim, sp.Basic):
        return claim.has(Component)
    return "y[" in "".join(str(claim).split())


class Verifier:
    """The checks of `density`: the density of `marginal`, or a claim for it."""

    def __init__(self, marginal: MarginalLikelihood, density: sp.Expr) -> None:
        self.marginal, self.density = marginal, density

    @classmethod
    def from_claim(
        cls, marginal: MarginalLikelihood, claim: object, constants: Mapping[str, sp.Expr]
    ) -> Self:
        if marginal.kind == "coordinates" and not _has_coordinates(claim):
            marginal = marginal.component or marginal
        return cls(marginal, restrict_claim(read_claim(claim, marginal, constants), marginal))

    def check_claim(self) -> Check:
        prover = EquivalenceProver(self.marginal, self.density)
        if prover.prove_equivalence():
            return Check("claim", PROVED, _CLAIM_MESSAGES.proved)
        search = CounterexampleSearch(
            self.marginal, self.density, [*prover.sample_unproved_points()]
        )
        if sp.Tuple(self.marginal.density, self.density).has(sp.Integral):
            sizes = [size for size in search.list_sizes() if 2 < size <= _MAX_INTEGRATED_SIZE]
            sizes = [s for s in sizes if s > sp.S(self.marginal.min_observations).as_coeff_Add()[0]]
            comparisons = self._generate_comparisons("claim", sizes[:_MAX_INTEGRATED_SAMPLES])
            counterexample = run_comparisons("claim", _CLAIM_MESSAGES, comparisons).counterexample
        else:
            counterexample = search.find_counterexample()
        if counterexample:
            return Check("claim", FAILED, _CLAIM_MESSAGES.fails, None, counterexample)
        return Check("claim", INCONCLUSIVE, _CLAIM_MESSAGES.agrees)

    def check_derivation(self, whole: MarginalLikelihood) -> Iterator[Check]:
        """The properties and the definition. `marginal` is `whole`, or its component."""
        proof = DefinitionProof(whole)
        checks = {check.name: check for check in self.check_properties(proof)}
        yield from checks.values()
        quadrature = checks["quadrature"]
        if quadrature.status != FAILED and proof.is_proved:
            steps = tuple(map(format_step, proof.steps))
            yield Check("definition", PROVED, _DEFINITION_DETAIL, proof=steps)
        elif quadrature.status != FAILED and proof.is_rejected:
            yield Check("definition", INCONCLUSIVE, proof.reason)
        else:
            detail = quadrature.detail + ("" if proof.is_proved else f" {proof.reason}")
            yield replace(quadrature, name="definition", detail=detail)

    def check_properties(self, proof: DefinitionProof | None = None) -> Iterator[Check]:
        is_proved = proof is not None and proof.is_proved
        for name, messages in _PROPERTY_MESSAGES.items():
            if self._prove_property(name, proof if is_proved else None):
                yield Check(name, PROVED, messages.proved)
                continue
            comparisons = self._generate_comparisons(name.replace(" ", "_"))
            check = run_comparisons(name, messages, comparisons)
            if check.status == UNCHECKED and is_proved and name == "quadrature":
                check = Check(name, PROVED, messages.proved)
            elif check.status == NUMERIC and not self.marginal.family.dim.is_Integer:
                check = replace(
                    check, detail=f"{check.detail} This was tested at dimension 2 or 3."
                )
            yield check

    def _prove_property(self, name: str, proof: DefinitionProof | None) -> bool:
        """`proof` is that of the definition, if there is one."""
        marginal = self._target[0]
        dim = marginal.family.dim
        if name == "prior" and marginal.kind == "line":
            return build_translation(marginal).prove_invariance()
        if proof is None:
            return False
        if name == "prior":  # then the certificate holds for the table's right Haar density
            return proof.holds_for_right_haar
        if name == "quadrature":
            return bool(dim.is_Integer and dim > _MAX_DIM)
        return name != "invariance" or prove_relative_invariance(marginal.family)

    @cached_property
    def _target(self) -> tuple[MarginalLikelihood, sp.Expr]:
        """Where the data reveal the sign of the scale, properties are checked for positive data."""
        if self.marginal.kind == "signed-line" and (component := self.marginal.component):
            return component, self.density.xreplace({get_sign_statistic(self.marginal): sp.S.One})
        return self.marginal, self.density

    def _generate_comparisons(self, method: str, *arguments: object) -> Iterator[NumericComparison]:
        for check in self._numeric_checks:
            if getattr(check, "can_evaluate", True):
                yield from getattr(check, f"compare_{method}")(*arguments)

    @cached_property
    def _numeric_checks(self) -> list[NumericChecks]:
        marginal, density = self._target
        dim = marginal.family.dim
        if marginal.kind == "line":
            return [LineChecks(marginal, density)]
        if not isinstance(marginal.family.group, VectorGroup):
            return [ActionChecks(marginal, density)]
        if dim.is_Integer and dim > _MAX_DIM:
            raise MinimaxError(
                f"dim={dim} exceeds the {_MAX_DIM} dimensions that verify takes; give dim a symbol"
            )
        dims = [int(dim)] if dim.is_Integer else _SYMBOLIC_DIMS
        return [VectorChecks(marginal, density, value) for value in dims]
