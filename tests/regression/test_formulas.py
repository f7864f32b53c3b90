"""Formulas and data frames give the design that R gives, and never run as code."""

import enum

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import minimaxsym as mm

_RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "y": _RNG.uniform(1, 2, 36),
        "x": _RNG.uniform(1, 2, 36),
        "top speed": _RNG.normal(size=36),
        "g": list("abc") * 12,
        "h": list("uv") * 18,
        "dose": np.repeat([1, 2, 5], 12),
    }
)
ONE, X, SPEED = np.ones((36, 1)), FRAME[["x"]].to_numpy(), FRAME[["top speed"]].to_numpy()
G, H, DOSE = (pd.get_dummies(FRAME[name]).to_numpy(float) for name in ("g", "h", "dose"))
CELLS = (G[:, :, None] * H[:, None, :]).reshape(36, 6)


@pytest.mark.parametrize(
    ("right", "span"),
    [
        ("1", [ONE]),
        ("x + g", [G, X]),
        ("0 + x", [X]),
        ("g - 1", [G]),
        ("g * x", [G, G * X]),
        ("g:x", [ONE, G * X]),
        ("g / x", [G, G * X]),
        ("g * h", [CELLS]),
        ("g:h", [CELLS]),
        ("h + g:h", [CELLS]),
        ("g:x + h:x", [ONE, G * X, H[:, 1:] * X]),
        ("g:h + g:h:x", [CELLS, CELLS * X]),
        ("(x + `top speed`)^2", [ONE, X, SPEED, X * SPEED]),
        ("C(dose) + log(x) + I(x^2)", [DOSE, np.log(X), X**2]),
        ("poly(x, 3)", [ONE, X, X**2, X**3]),
        ("I(x > 1.5) + np.sqrt(X)", [ONE, X > 1.5, X**0.5]),
        (". - dose - h", [G, X, SPEED]),
    ],
)
def test_terms_span_the_right_columns(right, span):
    fit, matrix = mm.regress(f"y ~ {right}", FRAME), np.hstack(span)
    fitted = matrix @ np.linalg.lstsq(matrix, FRAME.y)[0]
    assert len(fit.names) == matrix.shape[1]
    assert fit.predict(FRAME.iloc[3:5]).median() == approx(fitted[3:5])


def test_every_kind_of_table_and_row_gives_one_fit():
    columns = {name: FRAME[name].tolist() for name in ("y", "x", "g")}
    fits = [
        mm.regress("y ~ x + g", FRAME.astype({"g": "category"})),
        mm.regress("y ~ .", columns),
        mm.regress(pl.DataFrame(columns), "y"),
        mm.regress(FRAME[["x", "g"]], FRAME.y),
    ]
    row = FRAME.iloc[4]
    rows = [row, {"g": row.g, "x": row.x}, [row.x, row.g]]
    assert all(fit.names == ["intercept", "x", "g[b]", "g[c]"] for fit in fits)
    assert np.ptp([fit.predict(row).ppf(0.9) for fit in fits for row in rows]) < 1e-13


@pytest.mark.parametrize(
    "factor",
    [
        "open({path!r}, 'w')",
        "I(open({path!r}, 'w').close() or x)",
        "{{__import__('pathlib').Path({path!r}).touch()}}",
        "np.save({path!r}, x)",
        "x.tofile({path!r})",
        "C(g, open({path!r}, 'w'))",
        "poly(x, degree=open({path!r}, 'w'))",
        "log([open({path!r}, 'w') for _ in x])",
        "I((lambda: open({path!r}, 'w'))())",
        "`open({path!r}, 'w')`",
        "I(x.__class__)",
    ],
)
@pytest.mark.parametrize("shape", ["y ~ {}", "{} ~ x"])
def test_a_formula_cannot_run_code(factor, shape, tmp_path):
    with pytest.raises(mm.MinimaxError):
        mm.regress(shape.format(factor.format(path=str(tmp_path / "made"))), FRAME)
    assert not list(tmp_path.iterdir())


def test_a_columns_name_is_only_a_name(tmp_path):
    name = f"open({str(tmp_path / 'made')!r}, 'w')"
    fit = mm.regress("y ~ .", {"y": FRAME.y, name: FRAME.x, "<b>": FRAME.dose})
    assert fit.names == ["intercept", name, "<b>"]
    assert "&lt;b&gt;" in fit._repr_html_() and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ z", "no column 'z'"),
        ("y x", "has the form"),
        ("y ~ x +", "Cannot read"),
        ("y ~ (x", "Cannot read"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("g ~ x", "must be numbers"),
        ("y + x ~ g", "one numeric response"),
        ("y ~ log(g)", "holds text"),
        ("y ~ log(x - 1.5)", "nan in row"),
        ("y ~ I(x * 9**9**9**9)", "inf in row"),
        ("y ~ x + I(2 * x)", "collinear"),
        ("y ~ C(x)", r"Too few rows.*C\(x\) alone makes 35"),
        ("y ~ (x + g + h + dose)^99", "over 10000 terms"),
        ("y ~ " + "(" * 2000 + "x" + ")" * 2001, "Cannot read"),
        ("y ~ I(" + "-" * 4000 + "x)", "Cannot read|over 200"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_formulas_are_refused(formula, message):
    with pytest.raises(mm.MinimaxError, match=message):
        mm.regress(formula, FRAME)


def test_bad_rows_are_refused():
    fit = mm.regress("y ~ x + g", FRAME)
    for row, message in (
        ({"x": 1, "g": "d"}, "no row where g is d"),
        ({"x": 1}, "no column 'g'"),
        ([1, "a", 3], "2 values in each row"),
    ):
        with pytest.raises(mm.MinimaxError, match=message):
            fit.predict(row)
    with pytest.raises(mm.MinimaxError, match="in row 2"):
        mm.regress("y ~ g", FRAME.assign(g=FRAME.g.where(FRAME.index != 2)))
    with pytest.raises(mm.MinimaxError, match="different orders"):
        mm.regress(FRAME[["x"]], FRAME.y[::-1])


@pytest.mark.parametrize(
    "names",
    [
        [0, 1],
        ["1", "0"],
        [1, 11],
        [".", "a~b"],
        ["a b", "a_b"],
        [1.5, ("a", 1)],
        [None, ""],
    ],
    ids=str,
)
def test_the_dot_keeps_columns_of_any_name(names):
    columns = {"y": FRAME.y, names[0]: FRAME.x, names[1]: FRAME.dose}
    fit, expected = mm.regress("y ~ .", columns), mm.regress("y ~ x + dose", FRAME)
    assert fit.names == ["intercept", *map(str, names)]
    assert fit.coefficients == approx(expected.coefficients)
    assert fit.predict({names[1]: 2, names[0]: 1}).median() == approx(
        expected.predict([1, 2]).median()
    )


def test_integer_column_names_in_formulas_rows_and_keep():
    frame = FRAME[["y", "x", "dose"]].set_axis([0, 1, 11], axis=1)
    fit = mm.regress("`0` ~ . - `1` + I(`1` / `11`) - 1", frame)
    expected = mm.regress("y ~ dose + I(x / dose) - 1", FRAME)
    assert fit.names == ["11", "I(`1` / `11`)"] and fit.coefficients == approx(
        expected.coefficients
    )
    assert fit.predict(frame.iloc[3]).median() == approx(expected.predict(FRAME.iloc[3]).median())
    assert mm.select("`0` ~ .", frame, keep=[1]).inclusion["1"] == 1


def test_a_name_in_another_case_is_the_same_term():
    assert mm.regress("y ~ . - X + DOSE", FRAME[["y", "x", "dose"]]).names == ["intercept", "dose"]


DECLARED = ["c", "unused", "a", "b"]


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.astype({"g": pd.CategoricalDtype(DECLARED)}),
        pl.DataFrame(FRAME.to_dict("list")).cast({"g": pl.Enum(DECLARED)}),
        {"y": FRAME.y, "g": list(map(enum.Enum("Level", {n: n for n in DECLARED}), FRAME.g))},
    ],
    ids=["pandas", "polars", "enum"],
)
def test_levels_keep_their_declared_order(frame):
    fit, means = mm.regress("y ~ g", frame), FRAME.groupby("g").y.mean()
    assert fit.names == ["intercept", "g[a]", "g[b]"]
    assert fit.coefficients == approx([means.c, means.a - means.c, means.b - means.c])
    for rows in (frame, FRAME, FRAME.astype({"g": "category"})):
        assert fit.predict(rows).median() == approx(means[FRAME.g].to_numpy())


def test_quantile_bins_are_categories_in_their_order():
    frame = FRAME.assign(bin=pd.qcut(10 * FRAME.x - 7, 3))
    fit, means = mm.regress("y ~ bin", frame), frame.groupby("bin").y.transform("mean")
    assert fit.names[1:] == [f"bin[{interval}]" for interval in frame.bin.cat.categories[1:]]
    assert fit.predict(frame).median() == approx(means.to_numpy())
    for row in (frame.iloc[5], {"bin": frame.bin[5]}, [frame.bin[5]], [str(frame.bin[5])]):
        assert fit.predict(row).median() == approx(means[5])
    with pytest.raises(mm.MinimaxError, match="missing in row 0"):
        mm.regress("y ~ bin", frame.assign(bin=frame.bin.shift()))


@pytest.mark.parametrize(
    ("term", "offset", "create_column"),
    [
        ("id", 2**53, pd.Categorical),
        ("C(id)", 2**53, np.array),
        ("C(id)", 2**53, lambda values: pd.array(values, "Int64")),
        ("C(id)", 2**53, pl.Series),
        ("C(id)", 2**100, lambda values: pl.Series(values, dtype=pl.Int128)),
    ],
)
def test_large_integer_categories_stay_distinct(term, offset, create_column):
    ids = [offset, offset + 1] * 18
    fit = mm.regress(f"y ~ {term}", {"y": FRAME.y, "id": create_column(ids)})
    means = FRAME.groupby("h").y.mean().to_numpy()
    assert fit.names[1:] == [f"{term}[{offset + 1}]"]
    for rows in ({"id": create_column(ids[:2])}, ids[:2], create_column(ids[:2])):
        assert fit.predict(rows).median() == approx(means)
    with pytest.raises(mm.MinimaxError, match="float"):
        fit.predict({"id": float(offset + 1)})


@pytest.mark.parametrize("function", [mm.regress, mm.select])
def test_polars_lazy_frames_and_128_bit_integers(function):
    columns = FRAME[["y", "x", "dose"]].to_dict("list")
    frame = pl.LazyFrame(columns).cast({"dose": pl.Int128})
    dose = frame.collect()["dose"]
    expected = function("y ~ .", columns, weights=FRAME.dose).predict(FRAME, FRAME.dose).median()
    for arguments in (("y ~ .", frame), (frame, "y"), (frame.drop("y"), frame.select("y"))):
        fit = function(*arguments, weights=dose)
        assert fit.predict(frame, frame.select("dose")).median() == approx(expected)
    with pytest.raises(mm.MinimaxError):
        function("y ~ .", frame.with_columns(pl.concat_list("dose")))


@pytest.mark.parametrize("function", [mm.regress, mm.select])
def test_weights_in_another_order_are_refused(function):
    reordered = FRAME.x.sort_values()
    fit = function("y ~ dose", FRAME, weights=FRAME.x)
    for call in (
        lambda: function("y ~ dose", FRAME, weights=reordered),
        lambda: function(FRAME.dose.to_numpy(), FRAME.y, weights=reordered),
        lambda: function("y ~ dose", dict(FRAME.items()), weights=reordered),
        lambda: function("y ~ x", {"y": FRAME.y, "x": reordered}),
        lambda: fit.predict(FRAME, weights=reordered),
    ):
        with pytest.raises(mm.MinimaxError, match="different orders"):
            call()


def test_a_cov_frame_in_another_order_is_refused():
    cov = pd.DataFrame(0.5 ** abs(np.subtract.outer(range(36), range(36))))
    fitted, new = cov.iloc[:33, :33], cov.iloc[33:]
    for matrix in (fitted.iloc[::-1, ::-1], fitted.iloc[:, ::-1]):
        with pytest.raises(mm.MinimaxError, match="different orders"):
            mm.regress("y ~ x", FRAME[:33], cov=matrix)
    fit = mm.regress("y ~ x", FRAME[:33], cov=fitted)
    expected = fit.predict(FRAME[33:], cov=new.to_numpy()).median()
    for matrix in (new, cov):
        assert fit.predict(FRAME[33:], cov=matrix).median() == approx(expected)
    for matrix in (new[::-1], new[[1, 0, *range(2, 36)]], cov.iloc[::-1, ::-1]):
        with pytest.raises(mm.MinimaxError, match="different orders"):
            fit.predict(FRAME[33:], cov=matrix)


@pytest.mark.parametrize(
    ("right", "name", "expected"),
    [
        (".", "intercept", ["g[b]", "g[c]", "1", "'intercept'"]),
        (".", "1", ["g[b]", "g[c]", "1", "'1'"]),
        (".", "g[b]", ["g[b]", "g[c]", "1", "'g[b]'"]),
        ("log(`1`) + . - g", "log(`1`)", ["log(`1`)", "1", "'log(`1`)'"]),
    ],
)
def test_a_column_named_like_another_coefficient_is_quoted(right, name, expected):
    columns = {"y": FRAME.y, "g": FRAME.g, 1: FRAME.x, name: FRAME["top speed"]}
    assert mm.regress(f"y ~ {right}", columns).names == ["intercept", *expected]
    inclusion = mm.select(f"y ~ {right}", columns, keep=[name]).inclusion
    assert inclusion[expected[-1]] == 1 > inclusion["1"]


def test_a_failing_lazy_query_is_refused():
    frame = pl.LazyFrame({"y": FRAME.y}).with_columns(x=pl.col("absent"))
    with pytest.raises(mm.MinimaxError, match=r"query failed.*absent"):
        mm.regress("y ~ x", frame)
