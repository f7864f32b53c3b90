"""`compress` and `decompress`, and the validation of their arguments."""

from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from minimaxsym.coding.container import MAX_VALUES, TYPES, read_container, write_container
from minimaxsym.coding.layout import EncodedSeries, SeriesWriter
from minimaxsym.coding.model import MAX_ORDER
from minimaxsym.coding.report import CompressionReport, build_report
from minimaxsym.data.conversion import to_array
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array

MODELS = ("auto", "plain", "adaptive", "general")


def compress(
    values: ArrayLike, *, model: str = "auto", order: int | None = None, name: str | None = None
) -> bytes:
    """Compress a series so that `decompress` returns it bit for bit, with its dtype.

    Parameters
    ----------
    values : array_like
        One-dimensional: floats or integers of up to 64 bits, or booleans.
    model : {"auto", "plain", "adaptive", "general"}
        "plain" is the minimax density q*, "adaptive" allows for outliers and a drifting variance,
        and "general" is Zstandard. "auto" chooses by code length.
    order : int, optional
        The order of the autoregression, from 0 to 32. By default it is chosen by code length.
    name : str, optional
        Text to store with the values, such as a column name.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> mm.decompress(mm.compress([10.1, 9.8, 10.3])).tolist()
    [10.1, 9.8, 10.3]
    """
    array, series = _encode_series(values, model, order, name)
    return write_container(array, series.data, name)


def compress_with_report(
    values: ArrayLike, *, model: str = "auto", order: int | None = None, name: str | None = None
) -> tuple[bytes, CompressionReport]:
    """Return the bytes of `compress`, and a report of their size, ideal code length and model.

    Parameters
    ----------
    values, model, order, name
        As for `compress`.

    Examples
    --------
    >>> from minimaxsym.coding import compress_with_report
    >>> blob, report = compress_with_report([10.1, 9.8, 10.3, 10.0], model="plain", order=0)
    >>> report.bytes == len(blob), report.resolution
    (True, 0.1)
    """
    array, series = _encode_series(values, model, order, name)
    blob = write_container(array, series.data, name)
    return blob, build_report(array, series, len(blob))


def decompress(blob: bytes | bytearray | memoryview) -> Array:
    """Return the values that were compressed.

    Parameters
    ----------
    blob : bytes-like
        The result of `compress`. Truncated or altered data raise `MinimaxError`.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> mm.decompress(mm.compress([3, 1, 4]))
    array([3, 1, 4])
    """
    return decompress_with_name(blob)[0]


def decompress_with_name(blob: bytes | bytearray | memoryview) -> tuple[Array, str | None]:
    """Return the values that were compressed, and their `name` or None.

    Parameters
    ----------
    blob : bytes-like
        As for `decompress`.

    Examples
    --------
    >>> from minimaxsym.coding import compress, decompress_with_name
    >>> decompress_with_name(compress([3, 1, 4], name="flow"))
    (array([3, 1, 4]), 'flow')
    """
    if not isinstance(blob, bytes | bytearray | memoryview):
        raise MinimaxError(
            f"blob must be the bytes that compress returned, not {type(blob).__name__}. "
            "For a file, pass Path(name).read_bytes()."
        )
    return read_container(bytes(blob))


def _encode_series(
    values: ArrayLike, model: str, order: int | None, name: str | None
) -> tuple[Array, EncodedSeries]:
    if model not in MODELS:
        raise MinimaxError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}.")
    if order is not None and (np.ndim(order) or order not in range(MAX_ORDER + 1)):
        raise MinimaxError(f"order must be an integer from 0 to {MAX_ORDER}, not {order!r}.")
    if order is not None and model == "general":
        raise MinimaxError(f"model='general' has no order. Omit order={order}, or the model.")
    if not isinstance(name, str | None):
        raise MinimaxError(f"name must be a string, not {name!r:.60}.")
    array = _convert_values(list(values) if isinstance(values, Iterator) else values)
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    return array, SeriesWriter(model, None if order is None else int(order)).write_series(native)


def _convert_values(values: ArrayLike) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        raise MinimaxError("The mask of values would be lost. Fill the masked values, as with NaN.")
    array = to_array(values, "values")
    if array.ndim != 1:
        raise MinimaxError(
            f"compress takes one series, but values has shape {array.shape}. "
            "Give a one-dimensional array, or compress each column on its own."
        )
    if array.dtype.str[1:] not in TYPES:
        raise MinimaxError(
            f"values must be integers and floats of up to 64 bits, not of dtype {array.dtype}. "
            "Convert them first, with NaN for missing values."
        )
    if len(array) > MAX_VALUES:
        raise MinimaxError(
            f"compress takes at most {MAX_VALUES:,} values, not {len(array):,}. Split the series."
        )
    if array.dtype.kind == "f" and not isinstance(values, np.ndarray):
        _reject_rounded_integers(cast(Iterable[object], values), array)
    # Any nonzero byte is True, and the checksum must be of the byte that is decoded.
    return array.view(np.uint8) != 0 if array.dtype.kind == "b" else array


def _reject_rounded_integers(values: Iterable[object], array: Array) -> None:
    """NumPy silently converts integers to floats if a float or a missing value is among them."""
    large_indices = np.flatnonzero(np.abs(array) >= np.float64(2**53))
    items = list(values) if len(large_indices) else []
    for index in large_indices:
        if isinstance(item := items[index], int | np.integer) and int(item) != float(array[index]):
            raise MinimaxError(
                f"values[{index}] = {item} would be rounded, since the other values make this a "
                "series of floats. Give an array of one dtype."
            )
