"""A series whose errors are normal or jointly t, with a known correlation structure.

The likelihood is a function of one quadratic form, RSS + A (μ − μ̂)². A power of it, as in the
multivariate t, is a gamma integral of exponentials, so the same rules serve both.
"""

from collections.abc import Iterator
from functools import partial

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.symbolic import explanation
from minimaxsym.symbolic.collection import collect_powers
from minimaxsym.symbolic.conditions import (
    ALL_ZERO_MESSAGE,
    TIED_MESSAGE,
    Condition,
    resolve_requirements,
)
from minimaxsym.symbolic.correlation import MEAN, STRUCTURES
from minimaxsym.symbolic.distributions import match_distributions
from minimaxsym.symbolic.exp_polynomial import VariableChange
from minimaxsym.symbolic.groups.gaussian import compute_one_step
from minimaxsym.symbolic.haar import (
    compute_prior_density,
    compute_tempered_prior,
    has_equivariant_prior,
)
from minimaxsym.symbolic.integrate import IntegratedTerm, integrate
from minimaxsym.symbolic.likelihood import HALF_LINE, Likelihood
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.normalization import integrate_density
from minimaxsym.symbolic.notation import Y, i, j
from minimaxsym.symbolic.products import PowerProduct, expand_log, multiply_out
from minimaxsym.symbolic.ratio import Piece
from minimaxsym.symbolic.reserved_names import reserve_names
from minimaxsym.symbolic.statistics import Substitution, substitute_observation
from minimaxsym.symbolic.steps import LIKELIHOOD, Label, Phrase, Step
from minimaxsym.symbols import m, n, x, z

_ENTRY = Label("R[i, j]", "R_{ij}")
_FORM = Label("quadratic form", r"(Y - \mu)^\top R^{-1} (Y - \mu)")


def build_correlated_marginal(family: Family) -> MarginalLikelihood:
    """Subexpressions: the symbols "information" (A), "determinant", "rss", "fitted" and "spread"
    (h); the errors' "df", which is infinite if they are normal, and "unit", their scale; and
    "max_likelihood"."""
    group, prior = family.group, compute_prior_density(family)
    if family.signed:
        raise MinimaxError(
            "signed=True changes nothing for correlation=, whose errors are symmetric"
        )
    if not has_equivariant_prior(family) or (group.has_location and prior.has(group.location)):
        raise MinimaxError(
            f"with correlation=, the prior must be a power of the scale, not prior={family.prior}"
        )
    model = CorrelatedLikelihood(family)
    term = model.integrate_parameters(prior)
    requirements = (r for integration in term.integrations for r in integration.requirements)
    min_observations, conditions = resolve_requirements(requirements, family)
    return MarginalLikelihood(
        family=family,
        kind="correlated",
        form="closed",
        mass=integrate_density(family.density, family.support)[0],
        prior=prior,
        min_observations=min_observations,
        constraints=(*model.list_conditions(), *conditions),
        notation=model.notation,
        subexpressions={
            name: getattr(model, name)
            for name in ("information", "determinant", "rss", "fitted", "spread", "df", "unit")
        }
        | {"max_likelihood": model.maximize_likelihood(term.likelihood.value)},
        value=collect_powers(term.value),
        parts=(term,),
        definitions=model.definitions,
        pooling=model.pooling,
        update=lambda _: model.build_update(),
        ratio=lambda self: self.pieces[0].density.xreplace({x: family.transform.formula}),
        pieces=lambda _: (
            Piece(-sp.oo, sp.oo, model.divide_step(term.value), 0, min_observations),
        ),
        steps=partial(_build_steps, model),
        risk=model.derive_risk,
    )


class CorrelatedLikelihood:
    """The statistics and the likelihood of one derivation."""

    def __init__(self, family: Family) -> None:
        self.family, self.structure = family, STRUCTURES[family.correlation]
        self.rho, group = sp.S(family.rho), family.group
        (base,) = match_distributions(family.density.xreplace({z: x}), -sp.oo, sp.oo, 0) or ()
        self.df, self.unit = (*base.shapes, sp.oo)[0], base.parameters[-1]
        self.notation: dict[str, str] = {}
        self.pooling: Substitution = {}
        letter = "Y" if family.transform.is_identity else "X"
        self.mean = self._create_statistic(f"{letter}bar", rf"\bar{{{letter}}}", "real")
        self.center = self._create_statistic("muhat", r"\hat{\mu}", "real")
        self.information = self._create_statistic("A", "A", "positive")
        self.determinant = self._create_statistic("det_R", r"\lvert R \rvert", "positive")
        rss_sign = "positive" if group.has_scale else "nonnegative"
        self.rss = self._create_statistic("RSS", r"\mathrm{RSS}", rss_sign)
        self.fitted, self.spread = sp.Symbol("yhat", real=True), sp.Symbol("h", positive=True)
        reserve_names(family, "yhat h t")
        self.notation["yhat"] = r"\hat{y}"
        self.definitions: Substitution = {}
        self._define_statistics()
        self.pooling = {s: pooled for s, pooled in self.pooling.items() if s in self.definitions}

    def build_point(self, index: sp.Expr) -> sp.Expr:
        return substitute_observation(x, self.family, index)

    def build_quadratic_form(self, mu: sp.Expr) -> sp.Expr:
        form = self.structure.build_quadratic_form(self.rho, self.build_point, mu)
        return form.xreplace({MEAN: self.mean})

    def build_forecast(self, steps: sp.Expr) -> Substitution:
        """The center and the relative variance of the value `steps` after the last."""
        slope, variance = self.structure.compute_transition(m, self.rho, steps)
        anchor = self.mean if self.structure.is_exchangeable else self.build_point(m)
        if self.family.group.has_location:
            variance += _cancel_rational(1 - slope) ** 2 / self.information
        return {self.fitted: self.center + slope * (anchor - self.center), self.spread: variance}

    def build_update(self) -> Substitution:
        slope, variance = self.structure.compute_transition(m, self.rho)
        residual = x - self.fitted
        update = {
            self.mean: self.mean + (x - self.mean) / (m + 1),
            self.center: self.center + (1 - slope) * residual / (self.information * self.spread),
            self.information: self.information * self.spread / variance,
            self.determinant: self.determinant * variance,
            self.rss: self.rss + residual**2 / self.spread,
        }
        return {m: m + 1} | {s: value for s, value in update.items() if s in self.pooling}

    def list_conditions(self) -> Iterator[Condition]:
        message = f"the {self.structure.title} correlation matrix is not positive definite"
        margin: sp.Expr = self.structure.compute_margin(m + 1, self.rho)
        for positive in (1 - self.rho, margin):
            if not positive.is_positive:
                yield Condition(positive, message)
        if self.family.group.has_scale:
            yield Condition(self.rss, TIED_MESSAGE if self.center != 0 else ALL_ZERO_MESSAGE)

    def build_likelihood(self) -> tuple[sp.Expr, sp.Expr]:
        """The likelihood at a quadratic form of zero, and that form in the standardized errors."""
        group = self.family.group
        scale = self.unit * (group.scale or 1)
        squares = self.rss
        if group.has_location:
            squares += self.information * (group.location - self.center) ** 2
        peak = scale**-m / sp.sqrt(self.determinant)
        if self.df == sp.oo:
            return peak * (2 * sp.pi) ** (-m / 2), squares / scale**2
        peak *= sp.gamma((self.df + m) / 2) / sp.gamma(self.df / 2)
        return peak * (self.df * sp.pi) ** (-m / 2), squares / scale**2

    def integrate_parameters(self, weight: sp.Expr, power: sp.Expr = sp.S.One) -> IntegratedTerm:
        """Integrate a power of the likelihood against `weight`."""
        group, (peak, squares) = self.family.group, self.build_likelihood()
        changes = [VariableChange.from_parameter(self.family, p) for p in group.parameters]
        value = PowerProduct(weight)
        value.multiply_by(peak, power)
        if self.df == sp.oo:
            likelihood, kernel = peak * sp.exp(-squares / 2), sp.exp(-power * squares / 2)
        else:
            t, shape = sp.Symbol("t", positive=True), power * (self.df + m) / 2
            likelihood = peak * (1 + squares / self.df) ** (-(self.df + m) / 2)
            kernel = t ** (shape - 1) * sp.exp(-t - t * squares / self.df) / sp.gamma(shape)
            changes.append(VariableChange(t, 1))
        integrand, integrations = value.to_expr() * kernel, []
        for change in changes:
            bounds = HALF_LINE if change.side else (-sp.oo, sp.oo)
            integrations.append(integrate(integrand, change, *bounds))
            integrand = integrations[-1].value
        return IntegratedTerm(Likelihood(likelihood, sp.S.One, {}), tuple(integrations), integrand)

    def maximize_likelihood(self, likelihood: sp.Expr) -> sp.Expr:
        """Normal and jointly t errors have the same estimates."""
        group = self.family.group
        estimates = {group.location: self.center, group.scale: sp.sqrt(self.rss / m) / self.unit}
        return likelihood.xreplace({p: estimates[p] for p in group.parameters})

    def divide_step(self, value: sp.Expr) -> sp.Expr:
        """M_(m+1) / M_m. The transition's variance cancels, so it stays a symbol."""
        gain, variance = (x - self.fitted) ** 2 / self.spread, sp.Dummy(positive=True)
        growth = {self.information: self.spread / variance, self.determinant: variance}
        if not self.family.group.has_location:
            growth = {self.determinant: self.spread}
        for base, _ in PowerProduct(value).items():
            if base != sp.E and base.has(self.rss):
                growth[base] = 1 + gain / sp.expand(base / base.diff(self.rss))
        return compute_one_step(value, {self.rss: gain}, growth)

    def derive_risk(self, marginal: MarginalLikelihood) -> sp.Expr:
        """G(m) − G(m + n), by the tempering that `symbolic.risk` describes."""
        t = sp.Dummy("t", positive=True)
        tempered = self.integrate_parameters(compute_tempered_prior(self.family, t), t).value
        potential = expand_log(marginal.value) - expand_log(tempered).diff(t).xreplace({t: 1})
        potential = multiply_out(potential)
        # With a known scale, 1/(1 + RSS/(ν σ²)) is an ancillary Beta(ν/2, (m − 1)/2) variable.
        mean_log = sp.digamma((self.df + m - 1) / 2) - sp.digamma(self.df / 2)
        ancillary = {log: mean_log for log in potential.atoms(sp.log) if log.has(self.rss)}
        potential = potential.xreplace(ancillary).xreplace(self.definitions)
        potential = sp.Add(*(term for term in sp.Add.make_args(potential) if term.has(m)))
        potential = sp.collect(potential, potential.atoms(sp.Function), sp.factor)
        return potential - potential.xreplace({m: m + n})

    def _create_statistic(self, name: str, latex: str, assumption: str) -> sp.Symbol:
        reserve_names(self.family, f"{name} {name}_all")
        stem, bar, _ = latex.partition(r" \rvert")
        self.notation |= {name: latex, f"{name}_all": f"{stem}^{{(m+n)}}{bar}"}
        symbol, pooled = (sp.Symbol(text, **{assumption: True}) for text in (name, f"{name}_all"))
        self.pooling[symbol] = pooled
        return symbol

    def _define_statistics(self) -> None:
        """Complete the square in the location."""
        definitions, mu = self.definitions, sp.Dummy(real=True)
        if self.structure.is_exchangeable:
            definitions[self.mean] = sp.Sum(self.build_point(i), (i, 1, m)) / m
        if self.family.group.has_location:
            form = self.build_quadratic_form(mu)
            information = _cancel_rational(form.diff(mu, 2).doit() / 2)
            definitions[self.information] = information
            moment = _extract_constants(-form.diff(mu).xreplace({mu: 0}) / 2)
            if sp.cancel(moment.coeff(self.mean) - information) == 0:
                self.center = self.mean
            else:
                definitions[self.center] = moment / self.information
        else:
            self.center = sp.S.Zero
        definitions[self.rss] = self.build_quadratic_form(self.center)
        definitions[self.determinant] = self.structure.build_determinant(self.rho)
        definitions |= self.build_forecast(sp.S.One)


def _cancel_rational(expr: sp.Expr) -> sp.Expr:
    """A rational function in lowest terms, with a denominator that is positive at ρ = 0."""
    numerator, denominator = sp.fraction(sp.cancel(expr))
    if denominator.xreplace({s: int(s == m) for s in denominator.free_symbols}) < 0:
        numerator, denominator = -numerator, -denominator
    return numerator / denominator


def _extract_constants(expr: sp.Expr) -> sp.Expr:
    """A linear combination of observations and their sums, with each coefficient cancelled."""
    terms = []
    for term in sp.Add.make_args(expr):
        factor, varying = term.as_independent(Y, as_Add=False)
        if isinstance(varying, sp.Sum):
            inner, summand = sp.factor_terms(varying.function).as_independent(Y, as_Add=False)
            factor, varying = _cancel_rational(factor * inner), sp.Sum(summand, *varying.limits)
        terms.append(factor * varying)
    return sp.Add(*terms)


def _build_steps(model: CorrelatedLikelihood, marginal: MarginalLikelihood) -> tuple[Step, ...]:
    family, structure, (term,) = model.family, model.structure, marginal.parts
    error = sp.IndexedBase("Z")[i]
    equation = sp.Eq(model.build_point(i), family.group.action.xreplace({z: error}), evaluate=False)
    kind = "normal" if model.df == sp.oo else "multivariate t"
    template = f"The observations are in order, with {{}}. The errors are jointly {kind} and "
    text = Phrase(template + f"{structure.title}, and each has this density.", equation)
    return explanation.build_steps(
        marginal,
        text,
        explanation.build_prior_step(family, marginal.prior),
        _build_integral_steps(model, term),
        _build_final_steps(model),
    )


def _build_integral_steps(model: CorrelatedLikelihood, term: IntegratedTerm) -> Iterator[Step]:
    group = model.family.group
    text = Phrase("The errors' correlation matrix has these entries for {}. ", sp.Ne(i, j))
    text += "The data enter through a quadratic form."
    text += " It splits at its least point." if group.has_location else ""
    if model.df != sp.oo:
        template = " Its power is the gamma integral of an exponential, over {}."
        text += Phrase(template, term.integrations[-1].variable)
    equations = (
        (_ENTRY, model.structure.build_entry(model.rho, sp.Abs(i - j))),
        (_FORM, model.build_quadratic_form(group.location or sp.S.Zero)),
        (LIKELIHOOD, term.likelihood.value),
    )
    yield Step("likelihood", text, equations)
    for integration in term.integrations:
        yield explanation.build_integral_step(integration, integration.lower == 0)


def _build_final_steps(model: CorrelatedLikelihood) -> Iterator[Step]:
    if model.structure.is_exchangeable:
        text = Phrase("The errors are exchangeable, so every later value has this density too.")
        yield Step("horizon", text)
    else:
        steps = sp.Symbol("k", integer=True, positive=True)
        text = Phrase("The value {} steps ahead has the same density, with these.", steps)
        yield Step("horizon", text, tuple(model.build_forecast(steps).items()))
