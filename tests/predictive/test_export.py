"""Exported closed forms are compiled, run and compared with mpmath; and what exports share."""

import ast
import math
import os
import subprocess
from functools import partial

import numpy as np
import pytest
import sympy as sp
from exported_programs import (
    LANGUAGES,
    STRICT_FLAGS,
    Job,
    compile_and_run,
    list_updates,
    require_program,
    run_jobs,
    run_program,
    run_r,
)
from family_cases import CLASSIC, CLOSED, derive_case, fit_case
from haar_quadrature import Case
from high_precision import ReferencePredictive, measure_error

import minimaxsym as mm
from minimaxsym.codegen.program import Program
from minimaxsym.codegen.targets.c import CPrinter

NORMAL, EXPONENTIAL = mm.derive("normal"), mm.derive("exponential")


def build_job(case, queries):
    return Job(
        partial(derive_case(case).export, **case.constants), list_updates(case.data), queries
    )


def test_each_target_keeps_12_digits(tmp_path):
    jobs, expected = [], []
    for case in CLASSIC[::2]:
        reference = ReferencePredictive(fit_case(case), case.data, digits=20)
        queries = [(e, y) for y in case.points for e in ("logpdf", "cdf", "code_length")]
        values = [getattr(reference, e)([(y, 1)] if e == "code_length" else y) for e, y in queries]
        # Each quantile function inverts the reference's cdf.
        y, p = max(zip(case.points, values[1::3], strict=True), key=lambda v: v[1] * (1 - v[1]))
        jobs.append(build_job(case, [*queries, ("ppf", p), ("isf", 1 - p)]))
        expected.append((values, y))
    for language in LANGUAGES:
        results = run_jobs(language, jobs, tmp_path)
        for case, actual, (values, y) in zip(CLASSIC[::2], results, expected, strict=True):
            assert max(map(measure_error, actual[:-2], values, strict=True)) < 1e-12, (
                language,
                case,
            )
            assert actual[-2:] == pytest.approx(y, rel=1e-9), (language, case)


def test_c_for_unusual_families(tmp_path):
    cases, ends = CLOSED[::7], [1e200, -np.inf, np.nan]
    probabilities = [0, 1e-9, 0.6, 1, 1.5, np.nan]
    jobs = [
        build_job(
            case,
            [(e, y) for e in ("logpdf", "cdf") for y in (*case.points, *ends)]
            + [("ppf", p) for p in probabilities],
        )
        for case in cases
    ]
    for case, actual in zip(cases, run_jobs("c", jobs, tmp_path), strict=True):
        points, fit, check = [*case.points, *ends], fit_case(case), np.testing.assert_allclose
        logs, tails, quantiles = np.split(actual, [len(points), 2 * len(points)])
        check(logs, fit.logpdf(points), rtol=1e-12, atol=1e-12, err_msg=str(case))
        check(tails, fit.cdf(points), atol=1e-11, err_msg=str(case))
        check(quantiles, fit.ppf(probabilities), rtol=1e-8, err_msg=str(case))


@pytest.mark.parametrize("language", LANGUAGES)
def test_offsets_lose_no_precision_and_ties_give_nan(language, tmp_path):
    data, entries = [1e9 + 0.25, 1e9 + 1.5, 1e9 - 2.125], ("logpdf", "cdf", "ppf", "code_length")
    jobs = [
        Job(NORMAL.export, list_updates(data), [("logpdf", 1e9 + 1)]),
        Job(NORMAL.export, list_updates([0.1] * 3), [(entry, 0.5) for entry in entries]),
        Job(NORMAL.export, [], [(entry, 0.5) for entry in entries]),
    ]
    (actual,), *undefined = run_jobs(language, jobs, tmp_path)
    assert (
        measure_error(actual, ReferencePredictive(NORMAL.fit(data), data).logpdf(1e9 + 1)) < 1e-12
    )
    assert np.isnan(undefined).all()


def test_a_value_outside_the_domain_is_never_ignored(tmp_path):
    rows = [(-2, -2), (3, 2), (-5, -1), (np.nan, 1), (np.inf, np.inf)]
    updates = [[("update", 1), ("update_censored", *row), ("update", 3)] for row in rows]
    jobs = [Job(EXPONENTIAL.export, calls, [("logpdf", 1), ("ppf", 0.5)]) for calls in updates]
    assert np.isnan(run_jobs("c", jobs, tmp_path)).all()
    exec(EXPONENTIAL.export("python"), names := {})
    for row in rows:
        with pytest.raises(ValueError, match="cannot produce"):
            names["q_update_censored"](names["q_init"](), *row)
    calls = (
        "q_update(q_init(), c(1, -2))",
        "q_update(q_init(), NA)",
        "q_update_censored(q_init(), 3, 2)",
    )
    checks = (f'cat(inherits(try({call}, silent = TRUE), "try-error") + 0, "")' for call in calls)
    assert run_r("\n".join([EXPONENTIAL.export("r"), *checks]), tmp_path).tolist() == [1, 1, 1]


def test_r_and_python_take_vectors_whose_elements_branch_differently(tmp_path):
    q, data, bounds = mm.derive("weibull"), [0.9, 1.6, 1.3, 2.0], [0.9, 1.6, 1.3, np.inf]
    points, probabilities = [-1, 0.3, np.nan, 1.4, 50, np.inf], [0, 0.01, 2, 0.7, np.nan, 1]
    fit = q.fit(data, upper_bounds=bounds)
    expected = [*fit.logpdf(points), *fit.sf(points), *fit.ppf(probabilities)]
    queries = [("logpdf", points), ("sf", points), ("ppf", probabilities)]
    job = Job(q.export, [("update_censored", data, bounds)], queries)
    for language in ("r", "python"):
        (actual,) = run_jobs(language, [job], tmp_path)
        np.testing.assert_allclose(actual.ravel(), expected, rtol=1e-8)


@pytest.mark.parametrize(("name", "transform"), [("normal", "asinh(y)"), ("gumbel", "log(y)")])
def test_python_runs_on_version_3_11(name, transform, tmp_path):
    """PYTHON_3_11 may name the interpreter. Without NumPy and SciPy, it only compiles the file."""
    q = mm.derive(name, transform=transform)
    source = q.export("python")
    tree = ast.parse(source, feature_version=(3, 11))
    assert not any(getattr(node, "returns", None) for node in ast.walk(tree))
    imports = (n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom))
    modules = {getattr(node, "module", node.names[0].name) for node in imports}
    assert modules <= {"math", "types", "numpy", "scipy.special"}
    python = require_program(os.environ.get("PYTHON_3_11", "python3.11"))
    calls = ", ".join(f"q_{e}(q_update(q_init(), [1, 2, 5]), 3.0)" for e in ("logpdf", "cdf"))
    (tmp_path / "q.py").write_text(f"{source}\nprint({calls})", "utf-8")
    subprocess.run([python, "-I", "-m", "py_compile", tmp_path / "q.py"], check=True)
    if not subprocess.run([python, "-I", "-c", "import scipy"], capture_output=True).returncode:
        fit = q.fit([1, 2, 5])
        actual = run_program([python, "-I", tmp_path / "q.py"])
        assert actual == pytest.approx((fit.logpdf(3), fit.cdf(3)), rel=1e-9)


@pytest.mark.parametrize("name", ["normal", "gamma", "weibull"])
def test_c_has_no_writable_data_and_calls_only_reentrant_functions(name, tmp_path):
    constants = {"k": 2.5} if name == "gamma" else {}
    (tmp_path / "q.c").write_text(mm.derive(name).export("c", **constants))
    command = [require_program("cc"), *STRICT_FLAGS, "-c", tmp_path / "q.c", "-o", tmp_path / "q.o"]
    subprocess.run(command, check=True)
    table = subprocess.check_output([require_program("nm"), "-P", tmp_path / "q.o"], text=True)
    types = {line.split()[0].lstrip("_"): line.split()[1] for line in table.splitlines()}
    assert types["q_cdf"] == "T"
    assert not set(types.values()) & set("bBCdDgG")
    reentrant = {"copysign", "exp", "expm1", "log", "log1p", "pow", "sin", "sqrt", "tgamma"}
    reentrant |= {"asinh", "erfc", "floor", "sinh"}
    undefined = {symbol for symbol, kind in types.items() if kind == "U"}
    assert undefined <= reentrant | {"stack_chk_fail", "GLOBAL_OFFSET_TABLE_"}


def test_a_header_declares_the_source_and_detects_another_capacity(tmp_path):
    q = mm.derive("gumbel")
    (tmp_path / "q.c").write_text(source := q.export("c"))
    assert len(source.splitlines()) < 520
    calls = "q_state s; q_init(&s); for (int y = 1; y < 4; y++) q_update(&s, y * y);"
    calls += 'printf("%.17g", q_ppf(&s, 0.9));'
    header = q.export("h")
    run = partial(compile_and_run, statements=calls, directory=tmp_path, flags=[tmp_path / "q.c"])
    assert run(header + header) == pytest.approx([q.fit([1, 4, 9]).ppf(0.9)], rel=1e-9)
    assert np.isnan(run(f"#define Q_CAPACITY 4\n{header}")).all()


def test_c_log_gamma_matches_the_standard_library(tmp_path):
    points = [1e-320, 1e-18, 1e-5, 0.5, 1, 2.5, 14.9, 169.9, 170, 171.5, 1e6, 1e300, -0.5, -200.25]
    printer = CPrinter("q", Program().link_functions(["lgamma"], CPrinter.primitives))
    calls = "".join(f'printf("%.17g ", q_do_lgamma({point!r}));' for point in points)
    source = "\n".join(["#include <math.h>", *printer.print_definitions()])
    actual = compile_and_run(source, calls, tmp_path)
    assert actual == pytest.approx([*map(math.lgamma, points)], rel=2e-15, abs=1e-15)


@pytest.mark.parametrize("name", ["a b", "q;system('x')", "*/", "", "9q", "q\n", "é", None])
def test_names_cannot_inject_code(name):
    for subject in (NORMAL, mm.derive("gumbel").fit([1, 2, 4])):
        with pytest.raises(mm.MinimaxError, match="cannot prefix"):
            subject.export("c", name)


def test_names_of_constants_do_not_reach_the_source(tmp_path):
    case = Case("z**(k-1)*exp(-z)", "scale", (0, np.inf), constants={"k": 2.5})
    q = mm.derive(mm.z ** (sp.Symbol("exit") - 1) * sp.exp(-mm.z), "scale", support="z > 0")
    job = Job(partial(q.export, exit=2.5), list_updates(case.data), [("logpdf", 1.0)])
    assert np.exp(run_jobs("c", [job], tmp_path)[0]) == pytest.approx(case.q(1.0))


def test_errors_name_the_supported_languages():
    with pytest.raises(mm.MinimaxError, match="choose"):
        NORMAL.export("fortran")
