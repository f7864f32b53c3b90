"""A derivation's proofs and checks."""

from functools import cached_property

import sympy as sp

from minimaxsym.api.formulas import FormulaMethods
from minimaxsym.symbolic.steps import Step
lazy from minimaxsym.checker.report import Report
lazy from minimaxsym.verification.certificate import build_certificate
lazy from minimaxsym.verification.checks import verify_marginal
lazy from minimaxsym.verification.definition import DefinitionProof


class ProofMethods(FormulaMethods):
    """The members of `Derivation` that verify it."""

    @cached_property
    def proof(self) -> tuple[Step, ...]:
        """The steps of the proof that q* is the ratio of marginals; empty if there is none.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> [step.kind for step in mm.derive("exponential").proof]
        ['mass', 'update', 'induction', 'integral', 'marginal', 'ratio']
        """
        return DefinitionProof(self.marginal_likelihood).steps

    def build_certificate(self, **constants: object) -> dict[str, object]:
        """The proof that q* is the ratio of marginals, as data for `check_certificate`.

        Parameters
        ----------
        **constants : number
            Values of known constants. The others stay symbolic.

        Returns
        -------
        dict
            Plain data that survives JSON. Its "density" is q* in the syntax of claims.

        Raises
        ------
        MinimaxError
            If q* holds an integral or a sum, or the checker has no method for the family.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> certificate = mm.derive("exponential").build_certificate()
        >>> certificate["marginal"], certificate["conditions"]
        ('gamma(m)/T^m', ['T > 0'])
        """
        return build_certificate(self.with_constants(**constants).marginal_likelihood)

    def verify(self, claim: str | sp.Expr | None = None, **constants: object) -> Report:
        """Prove or check the properties of q* or, in its place, of the user's own formula.

        Parameters
        ----------
        claim : str or SymPy expression, optional
            A formula for the density, in y, m and the statistics.
        **constants : number
            Values of known constants. The others stay symbolic in proofs, and take trial values in
            numeric checks.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").verify("m*T^m/(T + y)^(m + 1)").ok
        True
        """
        values = {c.name: value for c, value in self.family.read_constants(constants).items()}
        return verify_marginal(self.with_constants(**constants).marginal_likelihood, claim, values)
