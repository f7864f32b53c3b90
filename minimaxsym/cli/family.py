"""The family that a command line specifies."""

import inspect
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Literal
lazy from fractions import Fraction

import click
lazy from scipy import stats
lazy from sympy import Symbol

from minimaxsym.errors import MinimaxError
lazy from minimaxsym.api import Derivation, derive
lazy from minimaxsym.cli.cache import CacheEntry
lazy from minimaxsym.data.observations import read_observations
lazy from minimaxsym.families.unknown import find_unknown_constants
lazy from minimaxsym.predictive.binding import BoundMarginal
lazy from minimaxsym.predictive.form import NumericForm
lazy from minimaxsym.predictive.line import create_line_form
lazy from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.predictive.shapes.model import ShapeModel

type ConstantSetting = int | Fraction | stats.distributions.rv_frozen
type ExactConstants = dict[str, ConstantSetting]

# The exponent is bounded because Fraction expands the power.
_EXACT_NUMBER = r"[+-]?(\d{1,99}/0*[1-9]\d{0,99}|(\d{1,99}\.?|\d*\.\d{1,99})(e[+-]?\d{1,3})?)"
_PRIOR_EXAMPLES = (
    "uniform(lower, upper), loguniform(lower, upper), normal(mean, sd), lognormal(meanlog, sdlog), "
    "gamma(shape, scale), exponential(mean), beta(a, b) or choice(value, value, ...)"
)

FAMILY_OPTIONS = [
    click.option("--density", metavar="FORMULA", help="A density in z, in place of FAMILY."),
    click.option("--support", metavar="CONDITION", help='Where it is positive, as in "z > 0".'),
    click.option("--group", metavar="NAME", help="location, scale, location-scale, ..."),
    click.option("--transform", metavar="FORMULA", help='Model this function of y: "log(y)".'),
    click.option(
        "--set",
        "constants",
        multiple=True,
        metavar="NAME=VALUE",
        callback=lambda context, parameter, settings: parse_constants(settings),
        help='Give a constant a value or a prior: k=1/2, "xi=uniform(-0.5,0.5)".',
    ),
    click.option("--real", multiple=True, metavar="NAME", help="This constant may be negative."),
]
DEPENDENCE_OPTIONS = [
    click.option("--correlation", metavar="NAME", help="ar1 or equicorrelation, with rho."),
    click.option(
        "--transition", metavar="FORMULA", help="Markov errors: z's density given z_prev."
    ),
]
THEORY_OPTIONS = [
    click.option("--dim", metavar="D", help="The dimension: a whole number or a letter."),
    click.option("--signed", is_flag=True, help="Admit negative scales, as the paper does."),
    click.option("--prior", metavar="PRIOR", help="jeffreys, harmonic, strawderman or a formula."),
]


@dataclass(frozen=True)
class FamilyArguments:
    """The values of `FAMILY`, --density and the related options."""

    catalogue_name: str | None = None
    density: str | None = None
    support: str | None = None
    group: str | None = None
    transform: str | None = None
    constants: ExactConstants = field(default_factory=dict)
    dim: str | None = None
    signed: bool = False
    prior: str | None = None
    real: tuple[str, ...] = ()
    correlation: str | None = None
    transition: str | None = None

    @property
    def label(self) -> str:
        """The name or the density, as typed. Exactly one of them is required."""
        if self.catalogue_name is None and self.density is None:
            raise MinimaxError(
                "Name a family (`minimaxsym families` lists them), or give --density and --group."
            )
        if self.catalogue_name is not None and self.density is not None:
            raise MinimaxError(f"Give either the family {self.catalogue_name!r} or --density.")
        return self.catalogue_name or self.density or ""

    @property
    def is_customized(self) -> bool:
        """Whether --density, --support, --group, --transform or --real was given."""
        return any((self.density, self.support, self.group, self.transform, self.real))

    def derive(self) -> Derivation:
        """Return the derivation, with its constants still symbolic."""
        return derive(
            self.label,
            self.group,
            support=self.support,
            transform=self.transform,
            dim=_parse_dimension(self.dim or "1"),
            signed=self.signed,
            prior=self.prior,
            real=" ".join(self.real),
            correlation=self.correlation,
            transition=self.transition,
        )

    def bind_constants[R](self, function: Callable[..., R]) -> Callable[..., R]:
        """Return `function` with the values of --set as keyword arguments."""
        # `inspect.signature` would evaluate the annotations, and so resolve their lazy imports.
        if reserved := self.constants.keys() & inspect.getargs(function.__code__).args:
            name = min(reserved)
            advice = "A known scale is given by --sigma" if name == "sigma" else "Rename it"
            raise MinimaxError(f"--set cannot give {name}, which is a reserved name. {advice}.")
        return partial(function, **self.constants)

    def load_method(self, name: Literal["fit", "scores"]) -> Callable[..., Any]:
        """Return a method of the derivation, with the values of --set.

        For a family on the line, what it lowers is cached when the command ends. The family is
        then derived only if a later command needs more.
        """
        if not all(isinstance(value, int | Fraction) for value in self.constants.values()):
            return self.bind_constants(getattr(self.derive(), name))
        entry, get_derivation = CacheEntry(f"{name} {self!r}"), cache(self.derive)
        if not entry.lowered:
            method = self.bind_constants(getattr(get_derivation(), name))
            marginal = get_derivation().marginal_likelihood
            has_priors = bool(find_unknown_constants(marginal.family, self.constants))
            if marginal.kind != "line" or (has_priors and name == "scores"):
                return method
            entry.lowered["has_priors"] = has_priors
        click.get_current_context().call_on_close(entry.save_values)
        arguments = lambda: get_derivation().marginal_likelihood, self.constants, entry.lowered
        if entry.lowered["has_priors"]:
            return partial(_fit_shapes, ShapeModel(*arguments))
        form = create_line_form(BoundMarginal(*arguments))
        return partial(_fit_form, form) if name == "fit" else partial(form.scores, constants={})


def _fit_form(
    form: NumericForm, data: object, axis: int | None = None, **options: Any
) -> Predictive:
    given = {name: value for name, value in options.items() if value is not None}
    return form.fit(data, {}, axis, **given)


def _fit_shapes(model: ShapeModel, data: object, **options: Any) -> Predictive:
    options.setdefault("censored", None)
    return model.fit_observations(read_observations(data, **options))


def parse_constants(settings: Iterable[str]) -> ExactConstants:
    """Parse numbers such as `k=0.1` and `k=1/2` exactly, and priors such as `k=gamma(2,1)`."""
    constants: ExactConstants = {}
    for setting in settings:
        name, _, text = (part.strip() for part in setting.partition("="))
        call = re.fullmatch(r"([a-z]+) *\((.*)\)", text.lower())
        arguments = [part.strip() for part in (call[2].split(",") if call else [text.lower()])]
        if not name.isidentifier() or not all(re.fullmatch(_EXACT_NUMBER, a) for a in arguments):
            raise MinimaxError(
                f"Cannot read --set {setting[:60]!r}. Give a name and a number or a prior: k=2, "
                'k=0.5, k=1/3, "k=uniform(1,3)".'
            )
        if name in constants:
            raise MinimaxError(f"--set gives {name} twice. Keep one value.")
        values = list(map(Fraction, arguments))
        if not call:
            constants[name] = values[0].numerator if values[0].denominator == 1 else values[0]
        elif max(map(abs, values)) < 1e300 and (
            prior := _build_prior(call[1], [*map(float, values)])
        ):
            constants[name] = prior
        else:
            raise MinimaxError(
                f"--set {setting[:60]!r} is not a valid prior. Give {_PRIOR_EXAMPLES}."
            )
    return constants


def _build_prior(kind: str, arguments: list[float]) -> ConstantSetting | None:
    """The SciPy distribution, or None if the kind is unknown or the arguments are invalid."""
    match kind, arguments:
        case "uniform", [lower, upper] if lower < upper:
            return stats.uniform(lower, upper - lower)
        case "loguniform", [lower, upper] if 0 < lower < upper:
            return stats.loguniform(lower, upper)
        case "normal", [mean, sd] if sd > 0:
            return stats.norm(mean, sd)
        case "lognormal", [mean, sd] if sd > 0 and abs(mean) < 700:
            return stats.lognorm(sd, scale=math.exp(mean))
        case "gamma", [shape, scale] if min(arguments) > 0:
            return stats.gamma(shape, scale=scale)
        case "exponential", [mean] if mean > 0:
            return stats.expon(scale=mean)
        case "beta", [a, b] if min(arguments) > 0:
            return stats.beta(a, b)
        case "choice", _ if len(set(arguments)) == len(arguments):
            return stats.rv_discrete(values=(arguments, [1 / len(arguments)] * len(arguments)))()
    return None


def _parse_dimension(text: str) -> int | Symbol:
    if re.fullmatch(r"\d{1,9}", text):
        return int(text)
    if not re.fullmatch("[A-Za-z]", text):
        raise MinimaxError(f"--dim takes a whole number or a letter, not {text!r}.")
    return Symbol(text, integer=True, positive=True)
