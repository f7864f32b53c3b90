"""The parameters of a regression, and of the population at a row, with their intervals."""

import numpy as np

from minimaxsym.api import derive
from minimaxsym.families.family import Family
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.bounds import BoundSearch
from minimaxsym.predictive.parameters import (
    ParameterEstimate,
    ParameterFrame,
    compile_parameters,
    estimate_usual_parameters,
)


def list_fit_parameters(
    names: list[str], family: Family | None, values: Array
) -> dict[str, ParameterEstimate]:
    """The coefficients, σ, and the usual parameters that do not vary with the row.

    `values` has the estimates, the lower bounds and the upper bounds, as (3, coefficients and σ).
    """
    sigma, results = values[:, -1], dict(zip(names, values.T, strict=False))
    others = {"sigma": sigma}
    for name, (function, threshold, _) in compile_parameters(_get_family(family)).items():
        if threshold is None and not np.array_equal(
            usual := function(0 * sigma, sigma), sigma, True
        ):
            others[name] = np.append(usual[0], np.sort(usual[1:]))
    results |= {f"{name} of the errors" if name in names else name: v for name, v in others.items()}
    return {name: ParameterEstimate(*row) for name, row in results.items()}


def estimate_row_parameters(
    family: Family | None, frame: ParameterFrame, search: BoundSearch, known_scale: bool
) -> dict[str, ParameterEstimate]:
    """The family's usual parameters at each row."""
    family = _get_family(family)
    results = estimate_usual_parameters(family, frame, search)
    for name, (_, threshold, _) in compile_parameters(family).items():
        if known_scale and threshold is None:
            results[name] = ParameterEstimate(*[results[name].estimate] * 3)
    return results


def _get_family(family: Family | None) -> Family:
    return family or derive("normal").family
