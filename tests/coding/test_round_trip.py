"""Every array is restored bit for bit, in few bytes, or is refused with the reason."""

import lzma

import numpy as np
import pandas as pd
import polars as pl
import pytest
from coding_samples import (
    INT64_MAX,
    INT64_MIN,
    build_samples,
    is_identical,
    replace_items,
    simulate_autoregression,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import minimaxsym as mm
from minimaxsym.coding import MODELS, compress_with_report, decompress_with_name
from minimaxsym.coding.container import MAX_VALUES, TYPES

SAMPLES = build_samples()
quick_settings = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", SAMPLES)
def test_samples_round_trip(name, model):
    assert is_identical(mm.decompress(mm.compress(SAMPLES[name], model=model)), SAMPLES[name])


@pytest.mark.parametrize(
    "values",
    [
        [INT64_MIN],
        [INT64_MAX, INT64_MIN],
        [INT64_MIN, -1, 0, 1, INT64_MAX] * 9,
        [INT64_MAX - i * i for i in range(50)],
        [0, 2**60 - 1, 1, 2**60 - 2] * 9,
        [0.0, -0.0],
        [-0.0] * 5,
        [np.nan] * 5,
        [np.nan, np.inf, -np.inf, -0.0, 5e-324, 1.7976931348623157e308, -1.7976931348623157e308]
        * 9,
        [0.1],
        np.array([], np.int64),
        np.array([2**64 - 1, 0, 2**63], np.uint64),
        np.arange(40.0)[::-3],
    ],
)
@pytest.mark.parametrize("model", MODELS)
def test_edges_round_trip(values, model):
    blob, report = compress_with_report(values, model=model)
    assert is_identical(mm.decompress(blob), np.asarray(values))
    assert report.bytes == len(blob)


@quick_settings
@given(arrays(st.sampled_from([o + t for t in TYPES for o in "<>"]), st.integers(0, 60)))
def test_any_type_round_trips(values):
    assert is_identical(mm.decompress(mm.compress(values)), values)


@quick_settings
@given(
    st.lists(st.integers(-(2**58), 2**58) | st.integers(-3, 3), max_size=80),
    st.sampled_from(["plain", "adaptive"]),
    st.integers(0, 32),
    st.integers(0, 22),
)
def test_any_model_codes_any_values(numbers, model, order, decimals):
    for values in np.array(numbers, np.int64), np.array(numbers) / 10.0**decimals:
        blob, report = compress_with_report(values, model=model, order=order)
        assert is_identical(mm.decompress(blob), values)
        assert report.ideal_bits is None or np.isfinite(report.ideal_bits)


def test_an_int128_column_that_fits_64_bits_round_trips():
    column = pl.Series([INT64_MIN, 0, INT64_MAX], dtype=pl.Int128)
    assert mm.decompress(mm.compress(column)).tolist() == column.to_list()


def test_a_series_and_its_name_round_trip():
    values, name = decompress_with_name(mm.compress(pd.Series([1.5, 2.5]), name="débit, m³"))
    assert (values.tolist(), name) == ([1.5, 2.5], "débit, m³")
    assert values.flags.writeable


@pytest.mark.parametrize(
    ("name", "resolution"),
    [("integers", 5), ("decimals", 0.01), ("products", 0.1), ("specials", 0.1), ("floats", None)],
)
def test_resolution_is_found(name, resolution):
    assert compress_with_report(SAMPLES[name])[1].resolution == resolution


@pytest.mark.parametrize("slopes", [(), (0.8,), (1.2, -0.5), (0.3, 0.0, 0.5)])
def test_order_is_found(slopes):
    report = compress_with_report(simulate_autoregression(3000, slopes))[1]
    assert (report.model, report.order) == ("plain", len(slopes))


@pytest.mark.parametrize(("count", "index"), [(2000, 1000), (40_000, 5000)])
def test_an_outlier_costs_little_even_outside_the_sample(count, index):
    clean = simulate_autoregression(count)
    assert (
        len(mm.compress(replace_items(clean, {index: 10**12})))
        < 1.01 * len(mm.compress(clean)) + 16
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_never_much_larger_than_xz(name):
    values = SAMPLES[name][:10_000]
    assert len(mm.compress(values)) <= 1.05 * len(lzma.compress(values.tobytes())) + 24


def test_unsuitable_data_go_to_the_general_compressor_and_are_reported():
    rng = np.random.default_rng(0)
    floats = rng.normal(size=500)
    among_zeros = np.where(rng.random(500) < 0.7, 0, floats)
    for values in floats, among_zeros, np.tile(rng.integers(0, 1000, 20_000), 10):
        report = compress_with_report(values)[1]
        assert (report.model, report.ideal_bits) == ("general", None)
        assert "general compressor" in report.description


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.ones((3, 2)), {}, "one series"),
        ([[1], [1, 2]], {}, "differ in length"),
        (3.0, {}, "one series"),
        (["1", "2"], {}, "integers and floats"),
        ([1j], {}, "integers and floats"),
        ([2**64], {}, "integers and floats"),
        ([2**53 + 1, 0.5], {}, "would be rounded"),
        (pd.Series([2**53 + 1, None], dtype="Int64"), {}, "would be rounded"),
        (pl.LazyFrame({"x": [1]}), {}, "collect"),
        (pl.DataFrame({"x": pl.Series([1, 2], dtype=pl.Int128)}), {}, "one series"),
        (pl.Series([2**100], dtype=pl.Int128), {}, "up to 64 bits"),
        (pl.Series([-1, 2**63 + 1], dtype=pl.Int128), {}, "would be rounded"),
        (pl.Series([2**53 + 1, None]), {}, "would be rounded"),
        (iter([2**53 + 1, 0.5]), {}, "would be rounded"),
        (np.ma.masked_equal([1, 2], 2), {}, "mask"),
        (np.broadcast_to(0, MAX_VALUES + 1), {}, "at most"),
        ([1, 2], {"model": "best"}, "no model"),
        ([1, 2], {"order": 33}, "order must"),
        ([1, 2], {"order": 1.5}, "order must"),
        ([1, 2], {"order": 1, "model": "general"}, "no order"),
        ([1, 2], {"name": 1960}, "name must"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(mm.MinimaxError, match=message):
        mm.compress(values, **options)
