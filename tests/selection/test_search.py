"""Branch and bound against plain enumeration of the paper's printed criterion."""

import itertools

import nist_sets
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from regression_reference import add_intercept, generate_correlated_data, score_all_models

import minimaxsym as mm
from minimaxsym.numerics.precision import private_context
from minimaxsym.selection import scoring
from minimaxsym.selection.search import BranchAndBound


def build_random_problem(seed):
    """A frame of numbers and categories, its terms' columns, and options for `select`."""
    rng = np.random.default_rng(seed)
    rows, terms = rng.choice([24, 60]), rng.integers(1, 7)
    x, _ = generate_correlated_data(
        rows, terms, seed=seed, correlation=rng.choice([0, 0.5, 0.9999])
    )
    frame = pd.DataFrame(x * 10.0 ** rng.integers(-3, 4, terms)).add_prefix("x")
    for name in frame.columns[rng.random(terms) < 0.3]:
        frame[name] = rng.permutation(np.resize(list("abcd")[: rng.integers(2, 5)], rows))
    blocks = [pd.get_dummies(frame[[name]], drop_first=True).to_numpy(float) for name in frame]
    y = rng.normal(size=rows)
    for block in blocks:
        y += block @ (rng.normal(size=block.shape[1]) / block.std(0)) * rng.choice([0, 0.3, 30])
    options = {
        "sigma": rng.choice([None, 1.0, 0.3]),
        "keep": np.flatnonzero(rng.random(terms) < 0.15).tolist(),
        "model_code": rng.choice(["uniform", "size"]),
        "weights": rng.lognormal(size=rows) if seed % 4 == 0 else None,
    }
    return frame, blocks, y, options


@pytest.mark.parametrize("seed", range(40))
def test_the_top_models_are_those_of_plain_enumeration(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(scoring, "_MAX_SMALL_SIZE", 0)
    frame, blocks, y, options = build_random_problem(seed)
    selection = mm.select(frame, y, initial=None if seed % 3 == 0 else 22, top=4, **options)
    expected = score_all_models(blocks, y, selection.initial_rows, **options)
    top_models = [frame.columns[list(model)].tolist() for model in itertools.islice(expected, 4)]
    assert selection.proved and selection.gap == 0
    assert selection.models == top_models and selection.best == top_models[0]
    assert selection.code_lengths == approx(list(expected.values())[:4], rel=1e-9)
    weights = 2 ** (selection.code_length - np.array(list(expected.values())))
    masks = [[term in model for term in range(len(blocks))] for model in expected]
    assert selection.inclusion.to_numpy() == approx(weights @ masks / weights.sum(), abs=1e-8)


@pytest.mark.parametrize("seed", range(24))
def test_pruning_loses_no_top_model(seed, monkeypatch):
    monkeypatch.setattr(scoring, "_MAX_SMALL_SIZE", 0)
    """With top equal to the number of models, nothing is pruned."""
    rng = np.random.default_rng(seed)
    effects = rng.normal(size=rng.integers(12)) * rng.choice([0.2, 1, 100])
    x, y = generate_correlated_data(
        rng.choice([16, 40, 300]), 11, effects, seed, rng.choice([0, 0.9, 0.99999])
    )
    options = {
        "sigma": [None, 1][seed % 2],
        "initial": [None, 13, 15][seed % 3],
        "model_code": rng.choice(["uniform", "size"]),
    }
    unpruned = mm.select(x, y, top=2**11, **options)
    assert len(set(map(tuple, unpruned.models))) == 2**11
    for top in (1, 7):
        assert mm.select(x, y, top=top, **options).models == unpruned.models[:top]


@pytest.mark.parametrize("max_small_size", [0, 2**14])
def test_filips_polynomial_is_ranked_as_in_exact_arithmetic(max_small_size, monkeypatch):
    monkeypatch.setattr(scoring, "_MAX_SMALL_SIZE", max_small_size)
    x, y = nist_sets.load_filip()
    selection = mm.select(x, y, initial=40, top=3)
    assert selection.models == mm.select(x, y, initial=40, top=1024).models[:3]

    def compute_log_marginal(model, rows):
        data = context.matrix(np.c_[add_intercept(x[:rows, model]), y[:rows]].tolist())
        gram, half_df = data.T * data, context.mpf(rows - len(model) - 1) / 2
        determinant = context.det(gram[: len(model) + 1, : len(model) + 1])
        rss = context.det(gram) / determinant
        return (
            context.loggamma(half_df)
            - half_df * context.log(context.pi * rss)
            - context.log(determinant) / 2
        )

    with private_context(80) as context:
        nats = [
            float(compute_log_marginal(m, 40) - compute_log_marginal(m, 82))
            for m in selection.models
        ]
    assert selection.code_lengths == approx(np.array(nats) / np.log(2) + 10, abs=1e-4)


def build_sorted_frame(seed, rows=120):
    """Sorted by a factor with a level of one row, and with a whole-number response."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(0, 3, (rows, 4)), columns=list("abcd"))
    frame["g"] = ["rare", *np.repeat(list("uvw"), rows // 3)[1:]]
    return frame, (frame.a + 2 * (frame.g == "v") + rng.normal(0, 0.6, rows)).round()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sigma", [None, 0.7])
def test_the_default_ignores_order_and_units(seed, sigma):
    frame, y = build_sorted_frame(seed)
    selection = mm.select(frame, y, sigma)
    assert {"a", "g"} <= set(selection.best) and len(selection.best) <= 3
    order = np.random.default_rng(seed).permutation(len(y))
    transformed = frame.assign(a=frame.a * -1e6 + 5, c=frame.c / 7 + 100).iloc[order, ::-1]
    other = mm.select(transformed, -0.1 * y.iloc[order] + 3, sigma and 0.1 * sigma)
    shift = (len(y) - selection.initial_rows.shape[1]) * np.log2(0.1)
    assert [model[::-1] for model in other.models] == selection.models
    assert other.code_lengths == approx(selection.code_lengths + shift, abs=1e-7)


def test_initial_rows_without_full_rank_name_the_least_that_work():
    frame, y = build_sorted_frame(0)
    with pytest.raises(mm.MinimaxError, match=r"g\[v\].*initial=81"):
        mm.select(frame, y, initial=20)
    with pytest.raises(mm.MinimaxError, match="initial=81"):
        mm.select(frame, y, initial=80)
    assert mm.select(frame, y, initial=81).initial_rows.tolist() == [list(range(81))]


def test_the_table_splits_the_bits_and_gives_aic_and_bic():
    x, y = generate_correlated_data(40, 4, [1, 0.4])
    table = mm.select(x, y, initial=8, model_code="size").table
    assert table.bits.to_numpy() == approx(table.fit + table.complexity + table["L(γ)"])
    for row in table.itertuples():
        design = add_intercept(x[:, row.model])
        logs = [np.linalg.slogdet(matrix.T @ matrix)[1] for matrix in (design, design[:8])]
        deviance = 40 * (np.log(2 * np.pi * np.linalg.lstsq(design, y)[1][0] / 40) + 1)
        assert row.complexity == approx((logs[0] - logs[1]) / 2 / np.log(2))
        penalties = np.array([2, np.log(40)]) * (len(row.model) + 2)
        assert deviance + penalties == approx([row.AIC, row.BIC])


def test_notes_say_what_is_close_and_which_main_effects_are_missing():
    x, y = generate_correlated_data(200, 2, [1], correlation=0.99999)
    assert "Too close to call" in repr(mm.select(x, y))
    x, y = generate_correlated_data(200, 2)
    selection = mm.select("y ~ a * b", {"a": x[:, 0], "b": x[:, 1], "y": y + 3 * x.prod(axis=1)})
    assert selection.best == ["a:b"] and not selection.too_close
    assert "interaction without a, b" in repr(selection)


def test_a_time_limit_gives_the_best_so_far_with_a_true_gap():
    x, y = generate_correlated_data(60, 30, [0.3] * 30)
    stopped, finished = mm.select(x, y, initial=32, time_limit=1e-9), mm.select(x, y, initial=32)
    assert finished.proved and not stopped.proved and "Unproved" in repr(stopped)
    assert stopped.code_length - stopped.gap < finished.code_length <= stopped.code_length + 1e-9


def test_ctrl_c_gives_the_best_so_far(monkeypatch):
    visit_nodes, calls = BranchAndBound.visit_nodes, itertools.count()

    def visit_then_interrupt(search, steps):
        visit_nodes(search, steps)
        if next(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(BranchAndBound, "visit_nodes", visit_then_interrupt)
    selection = mm.select(*generate_correlated_data(100, 50, [0.3] * 50))
    assert not selection.proved and selection.gap > 0 and len(selection.models) == 10


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((300, 101), {}, "limits are 100"),
        ((5, 3), {}, "Too few rows"),
        ((20, 3), {"initial": 4}, "initial=5"),
        ((20, 3), {"initial": 20}, "from 0 to 19"),
        ((20, 3), {"keep": [3]}, "from 0 to 2"),
        ((20, 3), {"keep": "age"}, "no term 'age'"),
        ((20, 3), {"top": 0}, "top must be"),
        ((20, 3), {"model_code": "bic"}, "model_code"),
    ],
)
def test_refusals_name_their_cause(shape, options, message):
    with pytest.raises(mm.MinimaxError, match=message):
        mm.select(*generate_correlated_data(*shape), **options)
