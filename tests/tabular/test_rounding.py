"""Lossless parsing accepts every printed float, and no cell with digits that a float lacks."""

import random
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from minimaxsym import MinimaxError
from minimaxsym.tabular import parse_table
from minimaxsym.tabular.rounding import find_rounded_literal


def parse_cells(cells):
    return parse_table("\n".join(["site;x", *(f"a;{cell}" for cell in cells)]).encode())


@pytest.mark.parametrize(
    "cell",
    [
        "1700000000.123456789",
        "+1.700000000123456789E9",
        "1,700,000,000.123456789",
        "1.700.000.000,123456789",
        " 1 700 000 000,123456789 ",
        "0.1000000000000000001",
        "3.14159265358979323846264338327950288419716939937510",
        "9007199254740993.0",
        "9.007199254740993e15",
        "100000000000000000000000",
        "1e-400",
        "−1e−400",
        "1e-99999999999999999999",
        "0." + "0" * 400 + "1",
        "3e-324",
        "1.2345e-322",
    ],
    ids=lambda cell: cell[:30],
)
def test_a_cell_that_would_lose_digits_is_refused_unless_rounding_is_allowed(cell):
    table = parse_cells(["1e0", "NA", cell])
    with pytest.raises(MinimaxError, match=r"row 4.*would be rounded.*--round"):
        table.parse_lossless()
    rounded = table.parse_lossless(allow_rounding=True)
    assert rounded.values.tolist() == table.parse_numbers().values.tolist()


@pytest.mark.parametrize(
    "template", ["{!r}", "{:.18e}", "{:.16g}", "{:.17E}", "{:.25e}", "{:.40e}"]
)
def test_floats_printed_to_any_precision_pass(template):
    rng = np.random.default_rng(0)
    values = np.r_[rng.integers(0, 2**63, 500).view(float), rng.normal(size=500), 0.0, -0.0, 5e-324]
    values = np.r_[values[np.isfinite(values)], 2.0 ** np.arange(-1074, 1024, 5), 2.0**-44]
    cells = list(map(template.format, values.tolist()))
    assert parse_cells(cells).parse_lossless().values.tolist() == list(map(float, cells))


def test_padded_decimals_and_ties_pass():
    ties = ["1125899906842624.2", "1125899906842624.3"]  # 2**50 + 1/4, rounded down and up
    cells = ["0.1" + "0" * 30, "0e-400", "1e23", "0" * 20 + "1.5", f"{0.1:.60f}", str(2**70), *ties]
    assert parse_cells(cells).parse_lossless().values.tolist() == list(map(float, cells))


def test_the_check_agrees_with_pythons_own_printing():
    rng = random.Random(0)
    rejected_count = 0
    for _ in range(400):
        digit_count, value = rng.randint(16, 32), rng.random() * 10.0 ** rng.randint(-300, 300)
        mantissa, exponent = f"{value:.{digit_count - 1}e}".split("e")
        last_digit = rng.choice([mantissa[-1], str(rng.randint(1, 9))])
        literal = f"{mantissa[:-1]}{last_digit}e{exponent}"
        value, precision = float(literal), len(literal.partition("e")[0].rstrip("0")) - 2
        is_held = Decimal(literal) in (Decimal(repr(value)), Decimal(f"{value:.{precision}e}"))
        index = find_rounded_literal(pl.Series([literal]), pl.Series([value]))
        assert index == (None if is_held else 0), literal
        rejected_count += not is_held
    assert 100 < rejected_count < 300
