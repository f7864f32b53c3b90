"""`derive`, and the derivation that it returns."""

from collections.abc import Sequence

import sympy as sp

from minimaxsym.api.exporting import ExportMethods
from minimaxsym.api.proofs import ProofMethods
from minimaxsym.api.risk import RiskMethods
from minimaxsym.errors import MinimaxError
from minimaxsym.families.groups import Group, choose_unused_name
from minimaxsym.families.scipy_input import ScipyDistribution
from minimaxsym.families.specification import parse_family
from minimaxsym.reporting import views
from minimaxsym.reporting.document import build_document
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbolic.marginal import MarginalLikelihood

FORMULA_NAMES = (
    *("density", "cdf", "joint_density", "code_length", "marginal", "prior", "risk"),
    *("quantile", "mean", "variance", "moment", "posterior", "risk_expansion", "plug_in_risk"),
    "criterion",
)
_DEFAULT_EXPANSION_ORDER = 3


def derive(
    density: str | sp.Expr | ScipyDistribution,
    group: str | Group | None = None,
    *,
    support: str | sp.Basic | Sequence[float | str | sp.Expr | None] | None = None,
    transform: str | sp.Expr | None = None,
    dim: int | str | sp.Symbol = 1,
    signed: bool = False,
    prior: str | sp.Expr | None = None,
    real: str | Sequence[str] = (),
    correlation: str | None = None,
    transition: str | sp.Expr | None = None,
) -> Derivation:
    """Derive the best invariant predictive density of the model transform(Y) = mu + sigma * Z.

    Parameters
    ----------
    density : str, SymPy expression, sympy.stats variable or scipy.stats distribution
        A catalogue name, or the density of Z as a plain or LaTeX formula in z, normalised or not.
        Its other symbols are known constants.
    group : str or Group, optional
        Which parameters are unknown: "location", "scale", "location-scale", a group of vectors or
        of regression, or your own. A catalogue name has a default.
    support : str or pair, optional
        Where Z lies, as "z > 0" or (0, 1); by default, the whole line.
    transform : str or SymPy expression, optional
        A monotone formula in y.
    dim : int, str or SymPy symbol
        The number of coordinates of one observation.
    signed : bool
        Whether scales may be negative.
    prior : str or SymPy expression, optional
        A prior in place of the right Haar measure: "jeffreys", a formula in the parameters or,
        for a normal mean, "harmonic" or "strawderman" (with the constants `a` and `v0`).
    real : str or sequence of str
        The constants that may be zero or negative, as in "a, b". The others are positive.
    correlation : {"ar1", "equicorrelation"}, optional
        Makes normal or Student-t errors jointly so, with the constant `rho`.
    transition : str or SymPy expression, optional
        Makes the errors a Markov chain: the density of each error z given the last, z_prev.
        `density` is then that of the first.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> mm.derive("exp(-z)", "scale", support="z > 0").name
    'Lomax with shape m and scale T'
    """
    family = parse_family(
        density,
        group,
        support=support,
        transform=transform,
        dim=dim,
        signed=signed,
        prior=prior,
        real=real,
        correlation=correlation,
        transition=transition,
    )
    return Derivation(derive_marginal(family))


class Derivation(ExportMethods, ProofMethods, RiskMethods):
    """q* for one family: its formulas, in nats, and the numeric code made from them, in bits.

    Parameters
    ----------
    marginal_likelihood : MarginalLikelihood
        The symbolic result. Users get a derivation from `derive`.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> mm.derive("exponential").fit([1, 2, 3])
    <Lomax with shape 3 and scale 6>
    """

    def latex(self, what: str | sp.Basic = "density") -> str:
        r"""LaTeX source.

        Parameters
        ----------
        what : str or SymPy expression
            The name of a formula, such as "marginal", "quantile" or "risk_expansion"; "statistics",
            "steps" or "document"; or any formula in this derivation's symbols.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> print(mm.derive("exponential").latex("prior"))
        \frac{1}{\sigma}
        """
        marginal = self.marginal_likelihood
        match what:
            case sp.Basic():
                return views.render_latex_formula(marginal, what)
            case "statistics":
                return views.render_latex_statistics(marginal)
            case "steps":
                return views.render_latex_steps(marginal)
            case "document":
                return build_document(views.render_sections(marginal, self.proof))
        return views.render_latex_formula(marginal, select_formula(self, what))

    def __reduce__(self) -> tuple[type[Derivation], tuple[MarginalLikelihood]]:
        return Derivation, (self.marginal_likelihood,)

    def __repr__(self) -> str:
        return views.render_summary(self.marginal_likelihood)

    def _repr_latex_(self) -> str:
        return f"$${views.render_headline(self.marginal_likelihood)}$$"

    def _repr_markdown_(self) -> str:
        return views.render_markdown(self.marginal_likelihood)


def select_formula(derivation: Derivation, name: str, argument: float | None = None) -> sp.Basic:
    """The formula called `name`. `argument` is a quantile's probability, or else an order."""
    key = name.replace("-", "_") if isinstance(name, str) else None
    if key not in FORMULA_NAMES:
        names = ", ".join((*FORMULA_NAMES, "statistics", "steps", "document"))
        raise MinimaxError(f"there is no formula called {name!r:.60}: choose from {names}")
    used_names = [*map(str, derivation.constants), str(derivation.family.dim)]
    match key:
        case "quantile":
            level = sp.Symbol(choose_unused_name("pu", used_names), positive=True)
            return derivation.derive_quantile(level if argument is None else argument)
        case "moment":
            order = sp.Symbol(choose_unused_name("kr", used_names), integer=True, positive=True)
            return derivation.derive_moment(order if argument is None else argument)
        case "risk_expansion":
            return derivation.expand_risk(
                _DEFAULT_EXPANSION_ORDER if argument is None else int(argument)
            )
        case "density":  # without the case for too few observations
            return derivation.marginal_likelihood.density
    if (formula := getattr(derivation, key)) is None:
        raise MinimaxError(f"this family has no formula for its {key}")
    return formula
