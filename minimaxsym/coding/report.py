"""The report of a compression: the size, the ideal code length and the model."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import gammaln, stdtr

from minimaxsym.coding.kernel import FLAG_REPEATS, FLAG_ZEROS, TRACE_WIDTH
from minimaxsym.coding.layout import EncodedSeries
from minimaxsym.coding.model import SeriesModel, encode_integers
from minimaxsym.numerics.arrays import Array

_FLAGS = {FLAG_REPEATS: ", a flag for repeats", FLAG_ZEROS: ", a flag for the commonest value"}
_UNMODELLED = {
    "constant": "one value, repeated",
    "general": "Zstandard, a general compressor, in place of the autoregression",
}


@dataclass(frozen=True)
class CompressionReport:
    """The result of `compress_with_report`, apart from the bytes themselves.

    Attributes
    ----------
    count, raw_bytes : int
        The number of values, and their size in memory.
    bytes : int
        The compressed size.
    ideal_bits : float or None
        The sum of −log₂ p under the model; None under the general compressor.
    model : {"plain", "adaptive", "general", "constant"}
    order : int or None
        The order of the autoregression, if there is one.
    resolution : float or None
        The step between values; None for floats that are not decimals.
    description : str
        The whole model, in words.

    Examples
    --------
    >>> from minimaxsym.coding import compress_with_report
    >>> report = compress_with_report([2.5] * 100)[1]
    >>> report.count, report.raw_bytes, report.model
    (100, 800, 'constant')
    """

    count: int
    raw_bytes: int
    bytes: int
    ideal_bits: float | None
    model: str
    order: int | None
    resolution: float | None
    description: str


def build_report(values: Array, series: EncodedSeries, size: int) -> CompressionReport:
    stream = series.stream
    # Origins, tables and exceptions have no model, so they count at their actual size.
    ideal = 8.0 * (len(series.data) - 1 - stream.code_bytes)
    if stream.model and stream.steps is not None:
        ideal += float(compute_code_lengths(stream.steps, stream.model).sum())
    return CompressionReport(
        count=len(values),
        raw_bytes=values.nbytes,
        bytes=size,
        ideal_bits=None if stream.kind == "general" else ideal,
        model=stream.kind,
        order=stream.model.order if stream.model else None,
        resolution=None if stream.kind == "constant" else series.resolution,
        description=_describe_model(series) if len(values) else "no values",
    )


def _describe_model(series: EncodedSeries) -> str:
    model = series.stream.model
    if model is None:
        text = _UNMODELLED[series.stream.kind]
    elif model.degrees:
        text = f"adaptive AR({model.order}), t({model.degrees}) errors, memory {2**model.memory}"
        text += _FLAGS.get(model.flag, "")
    else:
        text = f"plain AR({model.order}) under the minimax density q*"
    if series.distinct_count:
        text += f"; by rank among {series.distinct_count} distinct values"
    return text + (f"; {series.exception_count} set apart" if series.exception_count else "")


def compute_code_lengths(steps: Array, model: SeriesModel) -> Array:
    """Return each value's bits under the exact Student-t that the kernel's table approximates."""
    trace = np.empty((len(steps), TRACE_WIDTH))
    encode_integers(steps, model, trace.ravel())
    error, scale, degrees, flag_probability = trace.T
    bits = -np.log2(flag_probability)
    is_literal, is_modelled = degrees == 0, degrees > 0
    bits[is_literal] += 6 + np.frexp(error[is_literal])[1]
    bits[is_modelled] -= _compute_log_mass(
        np.abs(error[is_modelled]), scale[is_modelled], degrees[is_modelled]
    ) / np.log(2)
    return bits


def _compute_log_mass(distance: Array, scale: Array, degrees: Array) -> Array:
    """Return the log probability that scale × t is within ½ of `distance`."""
    square = degrees * scale**2

    def compute_log_density(x: Array) -> Array:
        return -(degrees + 1) / 2 * np.log1p(x * x / square)

    # Gauss's two-point rule serves large scales, where a difference of tails would cancel.
    node = 0.5 / np.sqrt(3)
    result = np.logaddexp(
        compute_log_density(distance - node), compute_log_density(distance + node)
    )
    result -= np.log(4 * np.pi * square) / 2 + gammaln(degrees / 2) - gammaln((degrees + 1) / 2)
    narrow = np.flatnonzero(scale < 4)
    near, far = (
        stdtr(degrees[narrow], (edge - distance[narrow]) / scale[narrow]) for edge in (0.5, -0.5)
    )
    is_accurate = near - far > 1e-6 * near  # far tails underflow or cancel; keep Gauss's rule
    result[narrow[is_accurate]] = np.log((near - far)[is_accurate])
    return result
