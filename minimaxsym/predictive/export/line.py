"""Build and export the program of a family on the line or the circle."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.export import export_program
from minimaxsym.codegen.expressions import ExpressionLowering
from minimaxsym.codegen.targets.unit import SAMPLE_FIELDS, ExportUnit
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues
from minimaxsym.predictive.export.base import add_base_density
from minimaxsym.predictive.export.program import ClosedParts, PredictionProgram
from minimaxsym.symbolic.haar import compute_haar_density, compute_prior_density
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import z
lazy from minimaxsym.posterior.shapes.prior import ShapePrior
lazy from minimaxsym.predictive.export.shapes import add_unknown_shape

ENTRIES = ("logpdf", "cdf", "sf", "ppf", "isf", "code_length")
ROW_FUNCTIONS = ("check_value", "check_bounds", "choose_origin", "transform_value", "select_point")

_LOCATION, _LOG_SCALE = map(nodes.create_variable, ("location", "log_scale"))


def build_line_program(
    marginal: MarginalLikelihood,
    constants: ConstantValues,
    closed: ClosedParts | None = None,
    priors: Sequence[ShapePrior] = (),
    inline_numbers: bool = True,
    with_quadrature: bool = True,
) -> PredictionProgram:
    """`priors` are for the constants that have no value."""
    family = marginal.family.substitute_constants(constants) if constants else marginal.family
    if len(priors) > 1:
        names = " and ".join(prior.name for prior in priors)
        raise MinimaxError(f"generated code has one unknown constant at most, not {names}")
    program = PredictionProgram(family, priors[0].constant if priors else None, inline_numbers)
    program.update_settings(
        HAS_LOCATION=family.group.has_location,
        HAS_SCALE=family.group.has_scale,
        IS_SIGNED=family.signed,
        MIN_OBSERVATIONS=max(int(marginal.min_observations), 1),
    )
    program.add_transform(family.group.has_location)
    if family.group.period:
        has_concave_prior = _add_rotation_prior(program, marginal.prior.xreplace(constants))
    else:
        has_concave_prior = _add_prior(
            program, compute_prior_density(family) / compute_haar_density(family.group)
        )
    if priors:
        add_unknown_shape(program, priors[0], has_concave_prior)
    elif not closed:
        add_base_density(program, has_concave_prior)
    else:
        program.add_closed_form(closed)
        program.update_settings(BASE_SPREAD=1)
        program.define_function("compute_log_evidence(state, lower, upper)", "return nan")
        # Where the library cannot tabulate the density, it cannot fit censored data either.
        with suppress(MinimaxError):
            if with_quadrature or program.settings["HAS_FORMULA_LIMITS"] == "True":
                add_base_density(program, has_concave_prior)
                del program.functions["compute_log_evidence"]
    return program


def list_fields(program: PredictionProgram) -> list[str]:
    """The state's scalars: m, a closed form's statistics, and `SAMPLE_FIELDS`."""
    core = [symbol.name for symbol in program.closed.program.core] if program.closed else ["m"]
    return [*core, *SAMPLE_FIELDS]


def export_line_program(
    program: PredictionProgram,
    language: str,
    name: str,
    heading: str,
    fields: Mapping[str, float] | None = None,
    rows: Sequence[tuple[float, float]] = (),
) -> str:
    """`fields` and `rows` are the initial state, if it is not empty."""
    fields = {field: (fields or {}).get(field, 0.0) for field in list_fields(program)}
    unit = ExportUnit(name, heading, {}, ENTRIES, fields, bool(program.closed), rows=rows)
    roots = [*ROW_FUNCTIONS, *(("create_row", "append_row") if program.closed else ())]
    return export_program(program, roots, unit, language)


def _add_prior(program: PredictionProgram, ratio: sp.Expr) -> bool:
    """`ratio` is to right Haar measure. Returns whether it is a power of the scale."""
    group, log_scale = program.family.group, sp.Dummy(real=True)
    ratio = ratio.xreplace({group.scale: sp.exp(log_scale)})
    if program.shape and ratio.has(program.shape):
        raise MinimaxError(
            f"generated code needs a value for {program.shape}, which is in the prior"
        )
    location = group.location or sp.Dummy()
    lowering = ExpressionLowering({location: _LOCATION, log_scale: _LOG_SCALE})
    log_ratio = lowering.lower_signed_log(ratio).log_abs
    program.emit_formula("compute_log_prior_ratio", [_LOCATION, _LOG_SCALE], log_ratio)
    has_location = ratio.has(location)
    has_scale = ratio.has(log_scale) and not has_location
    program.update_settings(HAS_LOCATION_PRIOR=has_location, HAS_SCALE_PRIOR=has_scale)
    return not has_location and not (ratio.diff(log_scale) / ratio).has(log_scale)


def _add_rotation_prior(program: PredictionProgram, prior: sp.Expr) -> bool:
    """The rotation is linear in the group's parameter, whose range fixes the prior's period."""
    family, group = program.family, program.family.group
    program.update_settings(IS_PERIODIC=True, PERIOD=group.period, PERIOD_START=family.lower)
    (parameter,), rotation = group.parameters, group.action - z
    if prior.has(parameter):
        assert group.user_action
        ends = (rotation.xreplace({parameter: end}) for end in group.user_action.ranges[0])
        inverse = (parameter - rotation.xreplace({parameter: sp.S.Zero})) / rotation.diff(parameter)
        log_prior = ExpressionLowering({parameter: _LOCATION}).lower_signed_log(
            prior.xreplace({parameter: inverse})
        )
        program.emit_formula("compute_log_prior_ratio", [_LOCATION, _LOG_SCALE], log_prior.log_abs)
        program.update_settings(HAS_LOCATION_PRIOR=True, PRIOR_START=min(ends))
    return False
