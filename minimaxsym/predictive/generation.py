"""Choose how a derivation becomes source code or a compiled function."""

from collections.abc import Callable
from functools import cache, lru_cache, partial

from minimaxsym.codegen.export import resolve_target
from minimaxsym.data.conversion import to_integer
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues
from minimaxsym.families.unknown import find_unknown_constants
from minimaxsym.predictive.closed.form import ClosedForm
from minimaxsym.predictive.closed.model import ClosedModel
from minimaxsym.predictive.export.fitted import describe_priors
from minimaxsym.predictive.export.line import build_line_program, export_line_program
from minimaxsym.predictive.export.program import PredictionProgram
from minimaxsym.predictive.form import Constants
from minimaxsym.predictive.functions import PlainFunction, make_plain_function, resolve_method_name
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.posterior.shapes.prior import ShapePrior
lazy from minimaxsym.predictive.closed.compiled import compile_logpdf
lazy from minimaxsym.predictive.export.compiled import NumbaFunction
lazy from minimaxsym.predictive.export.least_squares import LeastSquaresProgram
lazy from minimaxsym.predictive.export.series import SeriesProgram
lazy from minimaxsym.predictive.multiprecision import build_multiprecision_function
lazy from minimaxsym.predictive.shapes.form import read_priors

_get_closed_form = lru_cache(32)(ClosedForm)


class CodeRequest:
    """A marginal likelihood, with a value or a prior for each of its constants."""

    def __init__(self, marginal: MarginalLikelihood, constants: Constants) -> None:
        self.marginal, family, constants = marginal, marginal.family, dict(constants)
        self.dim = constants.pop(family.dim.name, None) if family.dim.is_Symbol else family.dim
        has_priors = bool(find_unknown_constants(family, constants))
        self.priors: tuple[ShapePrior, ...] = read_priors(family, constants) if has_priors else ()
        typical = {prior.name: prior.quartiles[1] for prior in self.priors}
        values = family.bind_constants({**constants, **typical})
        self.constants = {name: value for name, value in constants.items() if name not in typical}
        self.values: ConstantValues = {c: v for c, v in values.items() if c.name not in typical}
        self.is_closed = (marginal.kind, marginal.form) == ("line", "closed") and not has_priors

    def export_source(self, language: str, name: str, heading: str) -> str:
        resolve_target(language, name)
        marginal, family = self.marginal, self.marginal.family
        if marginal.kind == "correlated" and not self.priors:
            return SeriesProgram(marginal, self.values).export_source(language, name, heading)
        if marginal.kind not in ("normal", "regression") or self.priors:
            self._require_line(
                "export",
                ", and for normal vectors, regressions and correlated series with known constants",
            )
            heading += describe_priors(self.priors)
            return export_line_program(self._build_program(True), language, name, heading)
        if self.dim is None:
            raise MinimaxError(f"export needs the number of columns: give it, as in {family.dim}=3")
        dim = to_integer(self.dim, str(family.dim))
        is_centred = marginal.kind == "normal" and family.group.has_location
        program = LeastSquaresProgram(marginal, self.values, dim, is_centred)
        return program.export_source(language, name, heading)

    def build_function(
        self, what: str, backend: str, fit: Callable[[object], Predictive]
    ) -> PlainFunction:
        """`fit` is the library's own."""
        name = resolve_method_name(what)
        if backend == "numpy":
            return make_plain_function(name, fit)
        self._require_line(f"the {backend} back end")
        if backend == "numba":
            is_density = self.is_closed and name == "logpdf"
            shortcut = compile_logpdf(self._closed_model, fit) if is_density else None
            return NumbaFunction(
                name, self._build_program, make_plain_function(name, fit), shortcut
            )
        if self.priors:
            raise MinimaxError(f"the mpmath back end needs a value for {self.priors[0].name}")
        build_program = partial(
            build_line_program, self.marginal, self.values, inline_numbers=False
        )
        return build_multiprecision_function(name, fit, cache(build_program))

    @property
    def _closed_model(self) -> ClosedModel:
        return _get_closed_form(self.marginal).get_model(self.constants)

    def _build_program(self, takes_censored_data: bool) -> PredictionProgram:
        if self.is_closed:
            return self._closed_model.build_program(takes_censored_data)
        return build_line_program(self.marginal, self.values, priors=self.priors)

    def _require_line(self, subject: str, others: str = "") -> None:
        family = self.marginal.family
        if not family.is_independent:
            exception = " unless they are correlation= with known constants" * bool(others)
            reason = f"needs independent errors{exception}, and this family's are dependent"
        elif family.has_shrinkage_prior:
            reason = f"has no formula for the {family.prior} prior"
        elif self.marginal.kind not in ("line", "signed-line", "circle"):
            reason = f"is for families on the line or the circle{others}"
        else:
            return
        raise MinimaxError(f'{subject} {reason}; use fit, or lambdify with backend="numpy"')
