"""A derivation's formulas."""

from functools import cached_property
from numbers import Integral
from typing import Self

import sympy as sp
lazy from numpy.typing import ArrayLike

from minimaxsym.errors import MinimaxError
from minimaxsym.families.expressions import read_exact_number
from minimaxsym.reporting.text import format_phrase
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbolic.evaluation.nodes import make_evaluable
from minimaxsym.symbolic.marginal import Form, MarginalLikelihood
from minimaxsym.symbolic.risk import derive_risk
from minimaxsym.symbolic.steps import Step
from minimaxsym.symbols import m, y
lazy from minimaxsym.data.conversion import to_fraction
lazy from minimaxsym.data.observations import read_observations
lazy from minimaxsym.symbolic.exact import substitute_checked
lazy from minimaxsym.symbolic.formulas import expansion
lazy from minimaxsym.symbolic.formulas.moments import derive_moment, derive_variance
lazy from minimaxsym.symbolic.formulas.posterior import derive_posterior
lazy from minimaxsym.symbolic.formulas.quantiles import derive_cdf, derive_quantile
lazy from minimaxsym.symbolic.plug_in import derive_plug_in_risk


class FormulaMethods:
    """The members of `Derivation` that are symbolic."""

    def __init__(self, marginal_likelihood: MarginalLikelihood) -> None:
        self.marginal_likelihood, self.family = marginal_likelihood, marginal_likelihood.family

    @property
    def form(self) -> Form:
        """One of "closed", "finite-sum" and "integral".

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").form
        'closed'
        """
        return self.marginal_likelihood.form

    @property
    def guarantee(self) -> str | None:
        """Either "minimax" or "best invariant"; None under a prior other than right Haar.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").guarantee
        'minimax'
        """
        return self.marginal_likelihood.guarantee

    @property
    def min_observations(self) -> int | sp.Expr:
        """The least m for which q* exists.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").min_observations
        1
        """
        return self.marginal_likelihood.min_observations

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What m, the statistics and the constants must satisfy.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").conditions
        (m >= 1, T > 0)
        """
        return self.marginal_likelihood.conditions

    @property
    def constants(self) -> tuple[sp.Symbol, ...]:
        """The known constants, which get their values in `fit`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("gamma").constants
        (k,)
        """
        return self.family.constants

    @property
    def name(self) -> str | None:
        """The name and parameters of q*, where it has a name.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").name
        'Lomax with shape m and scale T'
        """
        name = self.marginal_likelihood.name
        return format_phrase(name) if name else None

    @property
    def prior(self) -> sp.Expr:
        """The prior's density in the group's parameters.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").prior
        1/sigma
        """
        return make_evaluable(self.marginal_likelihood.prior)

    @property
    def statistics(self) -> dict[sp.Expr, sp.Expr]:
        """Each statistic's symbol and definition. Names ending in _all cover all m + n values.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").statistics
        {T: Sum(Y[i], (i, 1, m)), T_all: Sum(Y[i], (i, 1, m + n))}
        """
        pairs = self.marginal_likelihood.statistics.items()
        return dict(make_evaluable(sp.Tuple(*pair)) for pair in pairs)

    @property
    def marginal(self) -> sp.Expr:
        """The likelihood of m observations, integrated against the prior.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").marginal
        gamma(m)/T**m
        """
        return make_evaluable(self.marginal_likelihood.formula)

    @property
    def density(self) -> sp.Expr:
        """q* for one future value y. A formula that m does not enter still says where it holds.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").density
        Piecewise((0, y < 0), (m*(1 + y/T)**(-m - 1)/T, True))
        """
        density = make_evaluable(self.marginal_likelihood.density)
        if density.has(m):
            return density
        cases = density.args if isinstance(density, sp.Piecewise) else [(density, True)]
        too_few = sp.Lt(m, self.min_observations, evaluate=False)
        return sp.Piecewise((sp.nan, too_few), *cases, evaluate=False)

    @property
    def cdf(self) -> sp.Expr | None:
        """The mass of q* below y: an Integral where it has no closed form, and None for vectors.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").cdf
        Piecewise((0, y <= 0), (1 - 1/(1 + y/T)**m, True))
        """
        cdf = derive_cdf(self.marginal_likelihood)
        return None if cdf is None else make_evaluable(cdf)

    @property
    def joint_density(self) -> sp.Expr:
        """q* for the n future values Y[m + 1], ..., Y[m + n].

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").joint_density.args[0].expr
        T**m*T_all**(-m - n)*gamma(m + n)/gamma(m)
        """
        return make_evaluable(self.marginal_likelihood.joint_density)

    @property
    def code_length(self) -> sp.Expr:
        """Minus the natural logarithm of the joint density.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").code_length.args[0].expr
        -m*log(T) + (m + n)*log(T_all) + loggamma(m) - loggamma(m + n)
        """
        return make_evaluable(self.marginal_likelihood.code_length)

    @property
    def criterion(self) -> sp.Expr | None:
        """For a normal regression, the terms of the code length that differ between models.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal", "regression", dim="d").criterion
        L + log(S_N/S_m)/2 + (RSS_N - RSS_m)/(2*sigma**2)
        """
        return self.marginal_likelihood.criterion

    @cached_property
    def risk(self) -> sp.Expr:
        """The risk in nats, in m and n: in closed form if a rule finds one, else an expectation.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal", "location").risk
        -log(m)/2 + log(m + n)/2
        """
        return make_evaluable(derive_risk(self.marginal_likelihood))

    @cached_property
    def plug_in_risk(self) -> sp.Expr | None:
        """The risk of the maximum-likelihood plug-in rule; None if no rule finds a formula.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal", "location").plug_in_risk
        n/(2*m)
        """
        return derive_plug_in_risk(self.marginal_likelihood)

    def expand_risk(self, order: int) -> sp.Expr:
        """The risk for one future value as a polynomial in 1/m, for a risk in closed form.

        Parameters
        ----------
        order : int
            The highest power of 1/m, at most 30.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").expand_risk(3)
        1/m + 1/(3*m**2) + 2/(3*m**3)
        """
        if not isinstance(order, Integral) or not 0 <= int(order) <= expansion.MAX_ORDER:
            raise MinimaxError(
                f"order must be an integer from 0 to {expansion.MAX_ORDER}, not {order!r}"
            )
        return expansion.expand_risk(self.marginal_likelihood, int(order))

    @cached_property
    def posterior(self) -> sp.Expr:
        """The posterior density of the parameters, which are those of `prior`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").posterior
        T**m*sigma**(-m - 1)*exp(-T/sigma)/gamma(m)
        """
        return make_evaluable(derive_posterior(self.marginal_likelihood))

    def derive_quantile(self, p: float | sp.Expr) -> sp.Expr:
        """The quantile function of q*; where it has no closed form, the root of the exact cdf.

        Parameters
        ----------
        p : number or SymPy expression
            The probability below the quantile. A float is read as its shortest decimal.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> import sympy as sp
        >>> mm.derive("exponential").derive_quantile(sp.Symbol("p"))
        T*(-1 + (1 - p)**(-1/m))
        """
        level = self._read_argument(p, "p")
        if level.is_negative or (level - 1).is_positive:
            raise MinimaxError(f"p must be a probability from 0 to 1, not {p}")
        return make_evaluable(derive_quantile(self.marginal_likelihood, level))

    def derive_moment(self, k: float | sp.Expr) -> sp.Expr:
        """The mean of y**k under q*. In the cases where it does not exist, it is infinite or NaN.

        Parameters
        ----------
        k : number or SymPy expression
            The order: an integer, unless y is positive.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").derive_moment(2)
        Piecewise((2*T**2/((m - 2)*(m - 1)), m > 2), (oo, True))
        """
        return make_evaluable(derive_moment(self.marginal_likelihood, self._read_argument(k, "k")))

    @cached_property
    def mean(self) -> sp.Expr:
        """The mean of q*, with the cases in which it exists.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").mean
        Piecewise((Ybar, m > 2), (nan, True))
        """
        return self.derive_moment(1)

    @cached_property
    def variance(self) -> sp.Expr:
        """The variance of q*, with the cases in which it exists.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").variance
        Piecewise((SS*(m + 1)/(m*(m - 3)), m > 3), (oo, m > 2), (nan, True))
        """
        return make_evaluable(derive_variance(self.marginal_likelihood))

    @property
    def steps(self) -> tuple[Step, ...]:
        """The derivation as data: each step has a `kind`, `text`, `equations` and `rule`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").steps[0].kind
        'model'
        """
        return self.marginal_likelihood.steps

    def substitute_data(
        self, formula: sp.Expr, data: ArrayLike, /, future: ArrayLike = (), **constants: object
    ) -> sp.Expr:
        """One of this derivation's formulas at data on the line or the circle, exactly.

        Parameters
        ----------
        formula : SymPy expression
            In m, the statistics and the sample Y. Every sum and product is written out.
        data : array_like
            The m observations. A float is read as its shortest decimal.
        future : array_like, optional
            The n future values, for `joint_density` and `code_length`.
        **constants : number
            Values of known constants. The others stay symbolic.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> q = mm.derive("exponential")
        >>> q.substitute_data(q.variance, [2, 3, 5, 4, 7])
        735/16
        """
        if not isinstance(formula, sp.Basic):
            raise MinimaxError(f"formula must be a SymPy expression, not {formula!r:.60}")
        past, added = (
            [sp.Rational(to_fraction(v)) for v in read_observations(values, name=name).exact_values]
            for values, name in ((data, "the data"), (future, "future"))
        )
        values = self.family.read_constants(constants)
        return substitute_checked(self.marginal_likelihood, formula, past, added, values)

    def with_constants(self, **constants: object) -> Self:
        """The derivation with numbers in place of some of its constants.

        Parameters
        ----------
        **constants : number
            The value of each known constant, by name.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("gamma").with_constants(k=1).name
        'Lomax with shape m and scale T'
        """
        values = self.family.read_constants(constants)
        if not values:
            return self
        return type(self)(derive_marginal(self.family.substitute_constants(values)))

    def _read_argument(self, value: object, name: str) -> sp.Expr:
        """An exact number, or a formula in symbols other than y and the sample."""
        if not (isinstance(value, sp.Expr) and value.free_symbols):
            return read_exact_number(value, name)
        if value.has(y):
            raise MinimaxError(f"{name} must not contain the future value y, but it is {value}")
        return value
