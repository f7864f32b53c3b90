"""Censoring, limits and bounds on the command line, against published values and formulas."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import run_command
from scipy import stats

import minimaxsym as mm

EXAMPLES = Path(__file__).parents[2] / "examples"
BEARINGS, MANGANESE, NILE = (EXAMPLES / f"{name}.csv" for name in ("bearings", "manganese", "nile"))
# Mean 0 and standard deviation 1, so that a limit is its K-multiplier.
STANDARD = " ".join(map(str, stats.zscore(np.arange(8), ddof=1)))
LAMPS = "hours,state,count\n3,F,1\n7,F,1\n10,F,1\n10,S,4\n"
TREND = "x,y\n1,1.1\n2,1.9\n3,3.2\n4,3.9\n5,5.1\n"


def run_json(command, *paths, stdin=None):
    result = run_command(*command.split(), *paths, "--json", stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def count_values(result):
    keys = ("values", "observed", "right_censored", "left_censored", "interval_censored")
    return [result[key] for key in keys]


def test_the_bearings_give_their_b10_life_and_parameters(tmp_path):
    options = "--quantile 0.1 --reliability 30 --side lower --parameters --probability-plot"
    result = run_json(f"predict weibull {options}", tmp_path / "p.svg", BEARINGS)
    assert [row["lower"] for row in result["bounds"]] == pytest.approx([16.947735, 0.7727748])
    assert [row["exact coverage"] for row in result["bounds"]] == [True, True]
    assert [row["estimate"] for row in result["parameters"]] == pytest.approx([2.10, 81.9], 2e-3)
    assert b"<svg" in (tmp_path / "p.svg").read_bytes()


def test_non_detects_in_cells_are_left_censored():
    result = run_json("predict lognormal --side upper --content 0.9", MANGANESE)
    assert (count_values(result), result["exact_coverage"]) == ([25, 19, 0, 6, 0], False)
    assert (result["upper"], result["bounds"][0]["upper"]) == pytest.approx((106.53865, 127.61818))
    assert "19 observed, 6 left-censored" in run_command("predict", "normal", MANGANESE).stdout


@pytest.mark.parametrize(
    ("options", "multiplier"),  # EnvStats's predIntNormSimultaneousK
    [
        ("--future 3 --at-least 1 --occasions 10", 1.363002),
        ("--future 3 --rule california", 1.252077),
        ("--rule modified-california", 0.8380233),
    ],
)
def test_retest_plans(options, multiplier):
    result = run_json(f"predict normal --side upper --power 0 {options}", stdin=STANDARD)
    assert result["upper"] == pytest.approx(multiplier, abs=1e-6)
    assert result["power"] == [{"shift": 0, "power": pytest.approx(0.05)}]


def test_a_future_mean_and_the_population_mean():
    result = run_json("predict normal --side upper --future-mean 4 --mean", stdin=STANDARD)
    t = stats.t(7).ppf(0.95)
    assert result["upper"] == pytest.approx(t * np.sqrt(1 / 4 + 1 / 8))
    assert result["bounds"][0]["upper"] == pytest.approx(t / np.sqrt(8))


@pytest.mark.parametrize("flag", ["--censored state", "--censored state=S", "--event state=F"])
def test_the_next_failure_among_survivors(flag):
    options = f"{flag} --counts count --censoring type-ii --survivors --remaining --failure 1"
    result = run_json(f"predict exponential {options}", stdin=LAMPS)
    # The wait is Lomax, with the shape 3 and the total time 60 shared among 4 units.
    expected = stats.lomax(3, scale=15).ppf([0.5, 0.025, 0.975])
    assert [result[key] for key in ("median", "lower", "upper")] == pytest.approx(expected)
    assert (count_values(result), result["exact_coverage"]) == ([7, 3, 4, 0, 0], True)


def test_a_test_with_no_failures_gives_the_classical_bound():
    result = run_json("predict exponential --mean --side lower", stdin="100+ 100+ 200+")
    assert result["bounds"][0]["lower"] == pytest.approx(400 / -np.log(0.05))
    assert "median" not in result


def test_every_command_counts_each_kind():
    text = "x,low,high,n\n1,,2,2\n2,2,5,3\n3,4,4,1\n4,3,3,1\n5,7,7,1\n6,8,,4\n"
    columns = "--upper-column high --counts n"
    values, upper = [2, 2, 4, 3, 7, 8], [2, 5, 4, 3, 7, np.inf]
    data = {
        "upper_bounds": upper,
        "left_censored": [1, 0, 0, 0, 0, 0],
        "counts": [2, 3, 1, 1, 1, 4],
    }
    predicted = run_json(f"predict normal -c low {columns}", stdin=text)
    compared = run_json(f"compare normal gumbel -c low {columns}", stdin=text)
    regressed = run_json(f"regress low - {columns}", stdin=text)
    for result in (predicted, compared, regressed):
        assert count_values(result) == [12, 3, 4, 2, 3]
    assert predicted["median"] == mm.derive("normal").fit(values, **data).median()
    assert compared["best"] == mm.compare(values, ["normal", "gumbel"], **data).best
    expected = mm.regress(range(1, 7), values, **data).coefficients
    assert [row["estimate"] for row in regressed["coefficients"]] == pytest.approx(expected)


def test_each_site_has_its_counts_and_bounds():
    text = "site,x\na,1\na,3\na,4+\nb,2\nb,6\n"
    result = run_json("predict exponential --by site --mean --side lower", stdin=text)
    assert [row["right-censored"] for row in result["sites"]] == [1, 0]
    assert [row["lower"] for row in result["bounds"]] == pytest.approx(
        [8 / stats.gamma(2).ppf(0.95)] * 2
    )


def test_regress_gives_one_side_and_one_limit_for_several_rows(tmp_path):
    (new := tmp_path / "new.csv").write_text("x\n6\n7\n")
    options = f"--predict {new} --side upper --joint --quantile 0.5 --parameters --probability-plot"
    result = run_json(f"regress y - {options}", tmp_path / "p.png", stdin=TREND)
    leverages = 1 / 5 + np.array([9, 16]) / 10
    margin = stats.t(3).ppf(0.95) * np.sqrt(0.024)
    for key, variances in [("predictions", 1 + leverages), ("bounds", leverages)]:
        expected = [6.04, 7.04] + margin * np.sqrt(variances)
        assert [row["upper"] for row in result[key]] == pytest.approx(expected)
    shape = 0.024 * (np.eye(2) + 1 / 5 + np.outer([3, 4], [3, 4]) / 10)
    joint = stats.multivariate_t([6.04, 7.04], shape, df=3, seed=0)
    assert joint.cdf([result["joint"][0]["upper"]] * 2) == pytest.approx(0.95, abs=1e-3)
    assert result["parameters"][1]["estimate"] == pytest.approx(1)


def test_regress_takes_dates_and_leaves_remarks_out_of_the_predictors(tmp_path):
    (new := tmp_path / "new.csv").write_text("day\n03/02/2021\n")
    days = ["01/02/2021", "02/02/2021", "02/02/2021", "04/02/2021", "06/02/2021"]
    rows = map(
        "{},{},ok,{}".format, days, ["<", "", "", "", ""], [1, 2, 2.5, 4.2, 5.9], strict=True
    )
    text = "\n".join(["day,remark,note,y", *rows])
    assert "--date-order dmy" in " ".join(run_command("regress", "y", stdin=text).stderr.split())
    result = run_json(f"regress y~. - --date-order dmy --predict {new}", stdin=text)
    fit = mm.regress([1, 2, 2, 4, 6], [1, 2, 2.5, 4.2, 5.9], left_censored=[1, 0, 0, 0, 0])
    assert result["predictions"][0]["median"] == pytest.approx(fit.predict(3).median(), 1e-5)
    assert "note is left out: it is 'ok' in every row." in result["notes"]


def test_bounds_follow_an_increasing_response():
    text = "x,y,to\n1,2,3\n2,4,4\n3,5,5\n4,9,9\n5,11,\n"
    result = run_json("regress log(y)~x - --upper-column to", stdin=text)
    fit = mm.regress(
        range(1, 6), np.log([2, 4, 5, 9, 11]), upper_bounds=np.log([3, 4, 5, 9, np.inf])
    )
    assert result["sigma"] == pytest.approx(fit.sigma)
    assert run_command("regress", "I(1/y)~x", "--upper-column", "to", stdin=text).exit_code == 2


def test_predict_and_regress_agree_on_a_correlated_series(tmp_path):
    (new := tmp_path / "new.csv").write_text("x\n0\n")
    options = "--correlation ar1 --set rho=0.5 --steps 3"
    predicted = run_json(f"predict normal -c y {options}", stdin=TREND)
    regressed = run_json(f"regress y~1 - {options} --predict {new}", stdin=TREND)["predictions"][0]
    assert predicted["interval"] == pytest.approx([regressed["lower"], regressed["upper"]])


def test_an_integrated_constant_is_reported():
    result = run_json("predict normal -c flow --correlation ar1", NILE)
    (rho,) = result["integrated_constants"]
    assert (rho["constant"], rho["from"], rho["to"]) == ("rho", -1, 1)
    assert rho["lower"] < 0.5 < rho["upper"] and not result["exact_coverage"]  # lag-1 correlation


def test_compare_takes_twice_universal_weights():
    result = run_json("compare normal laplace uniform --weights twice-universal", stdin="1 2 4")
    weights = {row["family"]: row["weight"] for row in result["families"]}
    assert weights["laplace"] < 1e-3 < weights["normal"]


@pytest.mark.parametrize(
    ("command", "text", "cause"),
    [
        ("predict weibull --censored event", "t,event\n1,1\n2,0\n", "--event event"),
        ("score normal", "1 2 <3", "is censored"),
        ("select y", "x,y\n1,2\n2,<3\n", "is censored"),
        ("regress y", "x,y\n<1,2\n2,3\n", "is censored"),
        ("predict normal --failure 2", "1 2 4", "needs --future"),
        ("predict normal --survivors", "1 2 4", "censored"),
        ("predict normal --return-period 10 --side upper", "1 2 4", "--quantile"),
        ("predict exponential", "1+ 2+", "--side lower"),
        ("predict normal --correlation ar1 --set rho=0.5", "1 2 NA 4", "missing cell"),
        ("predict normal --skip-row 3-1", "1 2 4", "range"),
        ("regress y --quantile 0.9", TREND, "--predict"),
        ("regress y --correlation ar1", TREND, "--set rho"),
    ],
)
def test_refusals(command, text, cause):
    result = run_command(*command.split(), stdin=text)
    assert result.exit_code == 2 and cause in " ".join(result.stderr.split())
