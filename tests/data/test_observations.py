"""Reading data, counts and censoring flags."""

import pandas as pd
import polars as pl
import pytest
from scipy import stats

import minimaxsym as mm

FRAME = pd.DataFrame({"life": [3, 7, 9, 10], "counts": [1, 2, 1, 5], "censored": [0, 1, 0, 1]})


@pytest.mark.parametrize("name", ["normal", "weibull"])
@pytest.mark.parametrize("option", ["counts", "censored"])
@pytest.mark.parametrize("index", [range(4), [1, "a", None, 2.5], [1, 1, 2, 3]], ids=str)
def test_a_reordered_series_is_refused(name, option, index):
    q, frame = mm.derive(name), FRAME.set_axis(index)
    aligned = q.fit(frame["life"], **{option: frame[option]})
    expected = q.fit(frame["life"].tolist(), **{option: frame[option].tolist()})
    assert aligned.pdf(8) == pytest.approx(expected.pdf(8))
    for call in (q.fit, aligned.update):
        with pytest.raises(mm.MinimaxError, match=f"data and {option} .* different orders"):
            call(frame["life"], **{option: frame[option].sort_values()})


def test_counts_and_flags_are_compared_with_each_other():
    with pytest.raises(mm.MinimaxError, match="counts and censored"):
        mm.derive("weibull").fit(
            [3, 7, 9, 10], counts=FRAME["counts"], censored=FRAME["censored"].sort_values()
        )


def test_polars_types_that_numpy_lacks():
    q = mm.derive("normal")
    assert q.fit(pl.Series([1, 2, 6], dtype=pl.Int128)).median() == 3
    with pytest.raises(mm.MinimaxError, match="collect"):
        q.fit(pl.LazyFrame({"y": [1, 2, 6]}))


@pytest.mark.parametrize("name", ["normal", "gumbel"])
def test_censored_data_are_never_read_as_exact(name):
    with pytest.raises(mm.MinimaxError, match="CensoredData"):
        mm.derive(name).code_lengths(stats.CensoredData([1, 2, 4], right=[5]))


def test_a_fit_does_not_share_memory_with_its_arguments():
    frame = FRAME.astype(float)
    values, counts = frame["life"].to_numpy(copy=True), frame["counts"].to_numpy(copy=True)
    fit = mm.derive("gumbel").fit(values, counts=counts)
    expected = fit.update([4]).pdf(8)
    values[:], counts[:] = 0, 1
    assert fit.update([4]).pdf(8) == expected
