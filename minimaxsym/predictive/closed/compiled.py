"""A closed form's log density on long arrays, in one loop that Numba compiles quickly."""

from collections.abc import Callable

import numpy as np

from minimaxsym.codegen.targets.numba import compile_loop
from minimaxsym.data.conversion import to_float_array
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.closed.evaluation import compute_logpdf
from minimaxsym.predictive.closed.model import ClosedModel
from minimaxsym.predictive.closed.predictive import ClosedPredictive
from minimaxsym.predictive.predictive import Predictive

_BATCH_SIZE = 1 << 18


def compile_logpdf(
    model: ClosedModel, fit: Callable[[object], Predictive]
) -> Callable[[object, object], Array | None]:
    """f(future, data), which is None where the loop's unguarded formula does not apply."""
    fill_results = compile_loop(
        model.closed_program, "compute_fast_logpdf", model.evaluate_constants
    )

    def evaluate_future(future: object, data: object) -> Array | None:
        if not isinstance(predictive := fit(data), ClosedPredictive):
            return None
        points, core = to_float_array(future, "the points"), predictive._core
        invariants = model.executable.call_tuple("prepare_fast_logpdf", *core)
        if not np.isfinite(invariants).all():
            return None
        logs, flat = np.empty(points.size), np.ravel(points)
        for start in range(0, flat.size, _BATCH_SIZE):
            batch, results = flat[start : start + _BATCH_SIZE], logs[start : start + _BATCH_SIZE]
            if fill_results(results, batch, *invariants):
                invalid = ~(np.isfinite(results) & np.isfinite(batch))
                results[invalid] = compute_logpdf(model, core, batch[invalid])
        return logs.reshape(points.shape)[()]

    return evaluate_future
