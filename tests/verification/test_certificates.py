"""Closed forms have certificates that are accepted, and false certificates are not."""

import copy
import json
import random
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache

import pytest
import sympy as sp
from commands import run_command
from family_cases import CLOSED, derive_case

import minimaxsym as mm
from minimaxsym.symbolic import integrate, statistics
from minimaxsym.symbolic.groups import line
from minimaxsym.verification.checks import Verifier

CIRCLE = mm.Group("z + theta", period="2*pi")
FAMILIES = {
    "exponential": ("exponential", None, {}),
    "gamma": ("gamma", None, {}),
    "lognormal": ("lognormal", None, {}),
    "uniform": ("uniform", None, {}),
    "uniform location": ("1", "location", {"support": (0, 1)}),
    "power prior": ("normal", None, {"prior": "1/sigma^3"}),
    "signed": ("exponential", None, {"signed": True}),
    "user's group": ("exp(-z^2/2)", mm.Group("a + exp(b)*z"), {}),
    "circle": ("exp(k*cos(z))", CIRCLE, {}),
    "coordinates": ("exp(-z)", "location", {"support": "z > 0", "dim": "d"}),
    "vectors": ("normal", "location-scale", {"dim": "d"}),
    "affine": ("normal", "affine", {"dim": "d"}),
    "triangular": ("normal", "triangular", {"dim": "d"}),
    "regression": ("normal", "regression-scale", {}),
    "parallelogram": ("parallelogram", None, {}),
}
VECTOR_GROUPS = ("location", "scale", "location-scale", "linear", "affine", "triangular")


def derive_family(name):
    density, group, options = FAMILIES[name]
    return mm.derive(density, group, **options)


@cache
def get_certificate(name):
    return json.loads(json.dumps(derive_family(name).build_certificate()))


def change_field(certificate, path, value):
    """A copy with another value at `path`, or without that field if `value` is Ellipsis."""
    changed = parent = copy.deepcopy(certificate)
    for key in path[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return changed


def generate_mutations(value, path=()):
    """Each field removed, and each leaf changed in ways that make it false."""
    if path:
        yield path, ...
    if isinstance(value, dict | list):
        yield (*path, "extra") if isinstance(value, dict) else path, ["1"]
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from generate_mutations(item, (*path, key))
    elif isinstance(value, bool):
        yield path, not value
    elif isinstance(value, int):
        yield from ((path, value + step) for step in (1, -1))
    elif ">" in value and "if" not in value:
        yield from ((path, text) for text in (f"{value} + 1", value.replace(">", "<")))
    else:
        yield from (
            (path, text) for text in (f"({value}) + 1", f"({value})*(1 + 10^(-30)) + 10^(-40)")
        )
        if re.search(r"\bm\b", value):
            yield path, re.sub(r"\bm\b", "min(m, 7)", value)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_certificate_survives_json_and_is_accepted(name):
    reordered = json.loads(json.dumps(get_certificate(name), sort_keys=True))
    assert mm.check_certificate(reordered).ok


@pytest.mark.parametrize("case", CLOSED[2::9], ids=str)
def test_other_closed_forms_on_the_line_are_proved(case):
    assert derive_case(case).proof


@pytest.mark.parametrize(
    ("group", "options"),
    [
        *((group, {"dim": "d"}) for group in (*VECTOR_GROUPS, "regression")),
        ("affine", {"dim": 60, "prior": "jeffreys"}),
        ("triangular", {"dim": 3, "signed": True}),
        ("triangular", {"dim": "d", "prior": "1/det^9"}),
        ("linear", {"dim": 2, "transform": "log(y)"}),
        ("regression-scale", {"prior": "exp(-1/sigma^2)/sigma^3"}),
        ("location-scale", {"transform": "y^(1/3)"}),
        (mm.Group("a + b*z", {"a": None, "b": ("-oo", "oo")}), {"prior": "1/b^2"}),
    ],
    ids=str,
)
def test_the_normal_is_proved_under_every_group(group, options):
    assert mm.derive("exp(-z^2/2)", group, **options).proof


@pytest.mark.parametrize(
    ("density", "group", "options"),
    [
        ("z^(sqrt(2) - 1)*exp(-b*z^2)", "scale", {"support": "z > 0"}),
        ("exp(-abs(z)^0.7)", "scale", {"transform": "log10(y)"}),
        ("exp(-3*z - 1/z)", "scale", {"support": "z > 0", "transform": "log(1 + y)"}),
        ("z^0.2345678*exp(-z^1.2345678)", "scale", {"support": "z > 0"}),
        ("z^499*exp(-z^30)", "scale", {"support": "z > 0"}),
        ("z^499*exp(-z)", "scale", {"support": "z > 0"}),
        ("exp(-log(z)^2/0.1369)/z", "scale", {"support": "z > 0"}),
        ("2^z", "location", {"support": "z < 0", "prior": "exp(3*mu/2)"}),
    ],
    ids=str,
)
def test_irrational_and_long_numbers_in_exponents_are_proved(density, group, options):
    assert mm.derive(density, group, **options).proof


@pytest.mark.parametrize("name", FAMILIES)
def test_the_density_is_a_claim(name):
    marginal, claim = derive_family(name).marginal_likelihood, get_certificate(name)["density"]
    assert Verifier.from_claim(marginal, claim, {}).check_claim().status == "proved"


@pytest.mark.parametrize("name", FAMILIES)
def test_seeded_mutations_are_rejected(name):
    certificate = get_certificate(name)
    mutations = [*generate_mutations(certificate)]
    if name == "parallelogram":  # the affine group makes every square the same family
        mutations = [(path, value) for path, value in mutations if "support" not in path]
    for path, value in random.Random(name).sample(mutations, 12):
        assert not mm.check_certificate(change_field(certificate, path, value)), (path, value)


@pytest.mark.parametrize(
    ("name", "path", "value", "step"),
    [
        ("exponential", ["density"], "min(m,7)*T^min(m,7)/(T+y)^(min(m,7) + 1)", "ratio"),
        ("exponential", ["density"], "1 if y < 0 else m*T^m/(T + y)^(m + 1)", "ratio"),
        ("exponential", ["density"], "m*T^m/(T + y)^(m + 1)*(2 if T = 3 else 1)", "ratio"),
        ("exponential", ["conditions"], [], "integrals"),
        ("exponential", ["conditions"], ["T > 0", "m > 5"], "conditions"),
        ("exponential", ["min_observations"], 2, "conditions"),
        ("exponential", ["family", "density"], "exp(-z^2)", "mass"),
        ("exponential", ["family", "support"], ["1", "oo"], "mass"),
        ("exponential", ["family", "domain"], ["1", "oo"], "statement"),
        ("exponential", ["family", "prior"], "1/sigma^2", "integrals"),
        ("exponential", ["statistics", 0, "definition"], "max(Y[i], i = 1..m)", "statistics"),
        ("gamma", ["family", "constants", "k"], "real", "mass"),
        ("lognormal", ["family", "transform"], "log(y)^2", "statement"),
        ("lognormal", ["family", "prior"], "jeffreys", "integrals"),
        ("lognormal", ["min_observations"], 1, "integrals"),
        ("power prior", ["min_observations"], 1, "conditions"),
        ("uniform", ["parts", 0, "integrals", 1, "range", 0], "0", "likelihood"),
        ("uniform location", ["conditions"], [], "integrals"),
        ("circle", ["family", "group", "period"], "pi", "statement"),
        ("user's group", ["family", "group", "parameters", 1, "range", 0], "0", "statement"),
        ("affine", ["min_observations"], "d", "integrals"),
        ("affine", ["min_observations"], "d + 2", "conditions"),
        ("affine", ["family", "group"], "linear", "statement"),
        ("triangular", ["family", "signed"], True, "integrals"),
    ],
    ids=str,
)
def test_a_false_field_fails_at_its_step(name, path, value, step):
    report = mm.check_certificate(change_field(get_certificate(name), path, value))
    assert [(check.name, check.status) for check in report if not check.ok] == [(step, "failed")]


def test_a_formula_for_the_plane_is_not_accepted_for_every_dimension():
    certificate = get_certificate("affine")
    density = re.sub(r"\bd\b", "2", certificate["density"])
    assert not mm.check_certificate(certificate | {"density": density})


def test_another_spelling_of_the_density_is_accepted():
    assert mm.check_certificate(get_certificate("exponential") | {"density": "m*T^m/(T+y)^(m+1)"})


def plant_rule(monkeypatch, name, change):
    def wrap_rule(rule):
        def apply_rule(*arguments):
            result = rule.apply(*arguments)
            return result and change(result)

        return replace(rule, apply=apply_rule) if rule.name == name else rule

    monkeypatch.setattr(integrate, "RULES", [*map(wrap_rule, integrate.RULES)])


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        ("generalised gamma", "exponential"),
        ("generalised gamma", "affine"),
        ("Gaussian", "lognormal"),
        ("exponential", "uniform"),
        ("Bessel I", "circle"),
        ("multivariate Gaussian", "regression"),
    ],
)
def test_a_rule_with_a_wrong_constant_is_caught(monkeypatch, rule, name):
    """The constant may cancel in q*, but the marginal is then not the integral."""
    plant_rule(monkeypatch, rule, lambda result: replace(result, value=2 * result.value))
    assert not mm.check_certificate(derive_family(name).build_certificate())


def test_a_rule_that_is_wrong_only_for_large_samples_is_not_ok(monkeypatch):
    def change(result):
        factor = sp.Piecewise((1, mm.m < 1000), (mm.m, True)) if result.value.has(mm.m) else 1
        return replace(result, value=result.value * factor)

    plant_rule(monkeypatch, "generalised gamma", change)
    report = derive_family("exponential").verify()
    assert report["quadrature"].ok and not report["definition"].ok and not report.ok


def test_a_rule_that_omits_its_convergence_condition_is_caught(monkeypatch):
    plant_rule(monkeypatch, "generalised gamma", lambda result: replace(result, positive=()))
    report = mm.check_certificate(mm.derive("normal", prior="sigma").build_certificate())
    assert report["integrals"].status == "failed"


def test_a_wrong_haar_prior_is_caught(monkeypatch):
    monkeypatch.setattr(line, "compute_prior_density", lambda family: family.group.scale**-2)
    report = mm.derive("normal").verify()
    assert not report["definition"].ok


def test_a_wrong_update_is_caught(monkeypatch):
    original = statistics.Statistics._compute_increment

    def compute_increment(self, statistic, *arguments):
        return original(self, statistic, *arguments) * (2 if statistic.kind == "squares" else 1)

    monkeypatch.setattr(statistics.Statistics, "_compute_increment", compute_increment)
    assert not mm.check_certificate(mm.derive("normal").build_certificate())["statistics"].ok


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').system('true')",
        "T.__class__",
        "9^9^9^9",
        "(m + 1)^(m + 1)^(m + 1)^(m + 1)^(m + 1)^(m + 1)^(m + 1)",
        "(99 if T > 0 else 1)^(99 if T > 0 else 1)^(99 if T > 0 else 1)^99",
        "exp(10^9*log(3))",
        "exp(m*(10^9*log(3) + log(2)))",
        "gamma(10^9*m)",
        "(T + m + 1)^5000 + 1",
        "T^5000 + T + 1",
        "(" * 5000 + "1" + ")" * 5000,
        "-" * 5000 + "1",
        "1" * 19_000,
        "1+" * 20_000 + "1",
        "abs(" * 30 + "T" + " - 1)" * 30,
        "1/0",
        "sqrt(-1)",
        "sum(Y[i], i = 1..m)",
        "",
    ],
    ids=lambda text: text[:30],
)
def test_hostile_text_is_rejected(text):
    for path in (["density"], ["parts", 0, "likelihood"]):
        assert not mm.check_certificate(change_field(get_certificate("exponential"), path, text))


@pytest.mark.parametrize("value", [None, [], "{}", {}, {"format": []}, 1.5])
def test_what_is_no_certificate_is_not_ok(value):
    assert not mm.check_certificate(value).ok
    assert not mm.check_certificate(get_certificate("exponential") | {"family": value}).ok


def test_the_checker_loads_no_engine_and_never_integrates():
    program = (
        "import json, sys, sympy, minimaxsym as mm\n"
        "sympy.Integral.__new__ = None\n"
        "assert all(map(mm.check_certificate, json.load(sys.stdin)))\n"
        "print(*sorted({n.split('.')[1] for n in sys.modules if n.startswith('minimaxsym.')}))"
    )
    text = json.dumps([get_certificate("lognormal"), get_certificate("affine")])
    result = subprocess.run(
        [sys.executable, "-c", program], input=text, capture_output=True, text=True, check=True
    )
    assert result.stdout.split() == ["checker", "errors"]


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("gumbel", {}, "holds an integral"),
        ("cauchy", {"group": "location"}, "holds a sum"),
        ("normal", {"correlation": "ar1"}, "no method"),
    ],
)
def test_other_forms_have_no_certificate(name, options, reason):
    q = mm.derive(name, **options)
    assert q.proof == ()
    with pytest.raises(mm.MinimaxError, match=reason):
        q.build_certificate()


def test_the_proof_can_be_read():
    q = derive_family("exponential")
    assert "Substituting t = 1/sigma gives the standard gamma integral" in repr(q.verify())
    assert "gives the standard gamma integral" in q.latex("document")


def test_the_command_line_writes_and_checks_a_certificate(tmp_path):
    path = tmp_path / "proof.json"
    arguments = ("verify", "gamma", "--set", "k=2", "--certificate", str(path))
    assert run_command(*arguments).exit_code == 0
    certificate = json.loads(path.read_text())
    assert certificate["family"]["density"] == "z*exp(-z)"
    assert json.loads(run_command("check", str(path), "--json").stdout)["ok"]
    path.write_text(text := json.dumps(certificate | {"marginal": "1"}))
    assert run_command("check", str(path)).exit_code == 1
    assert run_command(*arguments).exit_code == 2 and path.read_text() == text
    assert run_command(*arguments, "--force").exit_code == 0 and path.read_text() != text


def test_no_certificate_is_written_without_a_proof(tmp_path):
    path = tmp_path / "proof.json"
    assert run_command("verify", "gumbel", "--certificate", str(path)).exit_code == 2
    false_claim = ("--claim", "1/(T + y)")
    assert (
        run_command("verify", "exponential", *false_claim, "--certificate", str(path)).exit_code
        == 1
    )
    assert not path.exists()


@pytest.mark.parametrize(
    "content", [b"", b"\xff\x00", b"[" * 500_000, b'{"a": 1, "a": 2}', b" " * 2_000_000], ids=len
)
def test_a_file_that_is_not_a_certificate_is_refused(tmp_path, content):
    (path := tmp_path / "proof.json").write_bytes(content)
    result = run_command("check", str(path))
    assert result.exit_code == 2 and "proof.json" in result.stderr
