"""Export a fitted normal regression, with its state built in."""

import textwrap

import numpy as np
import sympy as sp

from minimaxsym.api import derive
from minimaxsym.codegen.export import resolve_target
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.predictive.export.least_squares import LeastSquaresProgram
from minimaxsym.regression.normal import NormalModel
from minimaxsym.regression.predictive import FittedModel
from minimaxsym.reporting.views import render_export_header


def export_regression(model: FittedModel, family: Family | None, language: str, name: str) -> str:
    """`family` is that of the errors, unless they are plainly normal."""
    resolve_target(language, name)
    if not isinstance(model, NormalModel):
        raise MinimaxError("export is for a regression with normal errors and no censored row")
    fit, sigma, design = model.least_squares, model.known_sigma, model.least_squares.design
    if not fit.covariance.is_identity:
        raise MinimaxError(
            "exported rows have independent, equal errors: fit without weights or cov"
        )
    transform = family.transform.formula if family and not family.transform.is_identity else None
    derivation = derive(
        "normal", "regression" if sigma else "regression-scale", transform=transform
    )
    marginal = derivation.marginal_likelihood
    values = dict.fromkeys(marginal.family.constants, sp.Float(sigma or 1, 17))
    program = LeastSquaresProgram(marginal, values, fit.coefficient_count, design.intercept)
    # With an intercept the columns are centred, and its row holds the means' rounding errors.
    factor, first = fit.r_factor * fit.column_norms, int(design.intercept)
    means = fit.column_means
    offsets = factor[0, 1:] / factor[0, 0] if first else np.zeros(len(means))
    fields = program.build_fields(fit.size, means, offsets, factor[first:, first:])
    columns = ", ".join(map(str, design.names[first:]))
    note = (
        f"The initial state is the fit to {fit.size} rows. y is {design.response}, and x holds "
        f"{columns}{'; the intercept is added' * first}."
    )
    heading = f"{render_export_header(marginal, values)}\n\n{textwrap.fill(note, 90)}"
    return program.export_source(language, name, heading, fields)
