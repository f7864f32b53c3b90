"""One lowered expression gives mpmath's values in every target."""

import pickle
import shutil
import subprocess

import mpmath
import numpy as np
import pytest
import sympy as sp

import minimaxsym as mm
from minimaxsym.codegen.compiler import (
    ENTRY_NAME,
    compile_expression,
    compile_transform,
    lower_expression,
)
from minimaxsym.codegen.program import Program
from minimaxsym.codegen.targets.c import CPrinter
from minimaxsym.codegen.targets.mpmath import load_functions
from minimaxsym.codegen.targets.numba import compile_loop
from minimaxsym.codegen.targets.r import RPrinter
from minimaxsym.families.parser import FUNCTIONS, parse_expression

z = mm.z
POINTS = np.array([-7.3, -0.6, 0.01, 0.4, 2.7, 31.0])
ARGUMENTS = {"beta": "z^2, 3/2", "besseli": "3/2, z^2", "besselk": "5/2, z^2"}
ARGUMENTS |= {"min": "z, 1/z, 1/3", "max": "z, -z^3", "atanh": "z/40"}
ARGUMENTS |= dict.fromkeys(("log", "ln", "log2", "log10", "log1p", "sqrt", "cbrt"), "z^2 + z^4")
TEXTS = [f"{name}({ARGUMENTS.get(name.lower(), 'z')})" for name in FUNCTIONS]
TEXTS += ["tan(z + pi/2)", "besseli(-2, z)", "besseli(-3/2, z^2)", "besseli(40, 3*z)", "z^-7"]
TEXTS += ["1 + erf(z/sqrt(2))", "erfc(-sqrt(2)*z)", "1 - tanh(z)^2", "z*exp(z) - cosh(z)/3 + 2"]
TEXTS += ["gamma(30*z + 1/4)", "z^17", "abs(z)^z", "log(1 + exp(-z))"]
EXPRESSIONS = [parse_expression(text, {"z": z}) for text in TEXTS]
EXPRESSIONS += [sp.Piecewise((-z, z < -1), (sp.exp(z), (z > 0) & sp.Ne(z, 1)), (sp.cos(z), True))]


def compute_reference(expr, points=POINTS):
    """The sign and the log magnitude, by SymPy's own substitution."""
    digits = 450 if expr.has(sp.log) else 25  # evalf rounds log(1 + u) to 0
    values = [expr.subs(z, sp.Rational(point)).evalf(digits, maxn=1000) for point in points]
    return np.array([[float(sp.sign(v)), float(sp.log(abs(v)))] for v in values]).T


@pytest.fixture(scope="module")
def references():
    return np.array([compute_reference(expr) for expr in EXPRESSIONS])


def test_numpy_covers_every_function_of_the_parser(references):
    for expr, (sign, log_abs) in zip(EXPRESSIONS, references, strict=True):
        with np.errstate(all="ignore"):
            outputs = [
                compile_expression(expr, [z], o)(POINTS) for o in ("sign", "log_abs", "value")
            ]
            expected = sign * np.exp(log_abs)
        assert (outputs[0] == sign).all(), expr
        assert outputs[1] == pytest.approx(log_abs, rel=1e-13, abs=1e-13), expr
        assert outputs[2] == pytest.approx(expected, rel=1e-11, abs=1e-15), expr


def test_mpmath_follows_the_precision_of_its_context():
    context = mpmath.MPContext()
    for expr in EXPRESSIONS:
        program = lower_expression(expr, [z], "value", Program(inline_numbers=False))
        expected = expr.subs(z, sp.Rational(3, 8)).evalf(60)
        for context.dps in (20, 50):
            function = load_functions(program, [ENTRY_NAME], context, {})[ENTRY_NAME]
            assert abs(function(context.mpf(0.375)) / context.mpf(expected) - 1) < 10.0 ** (
                3 - context.dps
            ), expr


def print_programs(printer_class):
    """Definitions, and the name of the function for each expression and output."""
    definitions, names = [], []
    for expr in EXPRESSIONS:
        for output in ("sign", "log_abs"):
            program = lower_expression(expr, [z], output, Program())
            functions = program.link_functions([ENTRY_NAME], printer_class.primitives)
            printer = printer_class(f"f{len(names)}", functions)
            definitions += printer.print_definitions()
            names.append(printer.qualify_name(ENTRY_NAME))
    return "\n".join(definitions), names


def assert_prints_references(command, references):
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    actual = np.array(output.split(), float).reshape(references.shape)
    for expr, values, expected in zip(EXPRESSIONS, actual, references, strict=True):
        assert values == pytest.approx(expected, rel=1e-12, abs=1e-12), expr


@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_c_covers_every_function_of_the_parser(references, tmp_path):
    definitions, names = print_programs(CPrinter)
    calls = "".join(f'printf("%.17g ", {name}({point}));' for name in names for point in POINTS)
    source = f"#include <math.h>\n#include <stdio.h>\n{definitions}\nint main(void) {{ {calls} }}\n"
    (tmp_path / "f.c").write_text(source)
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run(["cc", *flags, tmp_path / "f.c", "-o", tmp_path / "f", "-lm"], check=True)
    assert_prints_references([tmp_path / "f"], references)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs Rscript")
def test_r_covers_every_function_of_the_parser(references, tmp_path):
    definitions, names = print_programs(RPrinter)
    calls = "".join(f'cat(sprintf("%.17g ", {name}({y})))\n' for name in names for y in POINTS)
    (tmp_path / "f.R").write_text(f"invisible(compiler::enableJIT(0))\n{definitions}\n{calls}")
    assert_prints_references(["Rscript", "--vanilla", tmp_path / "f.R"], references)


def test_numba_compiles_a_log_density():
    expr = sp.exp(-z) / (1 + sp.exp(-z)) ** 2 / sp.cosh(z)
    loop = compile_loop(lower_expression(expr, [z], "log_abs", Program()), ENTRY_NAME)
    results = np.empty(len(POINTS))
    assert loop(results, POINTS) == 0
    assert results == pytest.approx(compute_reference(expr)[1], rel=1e-13)


@pytest.mark.parametrize(
    "text",
    [
        "exp(-z)/(1 + exp(-z))^2",
        "1/cosh(z)",
        "sinh(z)/z",
        "erfc(z)",
        "besselk(2, abs(z))",
        "besseli(0, z)",
        "1/gamma(abs(z))",
        "log(1 + exp(z))",
        "1/(1 + z^200)",
        "beta(z^2, z^2)",
    ],
)
def test_log_magnitudes_do_not_overflow(text):
    expr, points = parse_expression(text, {"z": z}), np.array([-900.5, 900.5])
    expected = compute_reference(expr, points)[1]
    with np.errstate(all="ignore"):
        assert compile_expression(expr, [z], "log_abs")(points) == pytest.approx(expected, 1e-13)


@pytest.mark.parametrize("expr", [sp.log(z), sp.log(1 + z), sp.sqrt(z), z**z, sp.besselk(1, z)])
def test_values_that_are_not_real_are_nan(expr):
    with np.errstate(all="ignore"):
        for output in ("value", "log_abs"):
            assert np.isnan(compile_expression(expr, [z], output)([-2.5]))


def test_other_sympy_functions_run_on_scipy():
    expr = sp.airyai(z) ** 2 + sp.besselj(1, z) + sp.Heaviside(z)
    actual = compile_expression(expr, [z])(POINTS)
    assert actual == pytest.approx([float(expr.subs(z, point)) for point in POINTS], rel=1e-12)
    with pytest.raises(mm.MinimaxError, match="totient has no numeric form"):
        compile_expression(sp.totient(sp.floor(z)), [z])(POINTS)


def test_results_are_new_arrays_of_the_broadcast_shape():
    first, second = sp.symbols("import np")
    for expr in (first, sp.Integer(3), sp.Max(second, 9), first * second):
        function = pickle.loads(pickle.dumps(compile_expression(expr, [first, second])))
        result = function(POINTS, [[1], [2]])
        assert result.shape == (2, len(POINTS))
        assert result[1, 0] == float(expr.subs({first: POINTS[0], second: 2}))
    assert not np.shares_memory(compile_expression(z, [z])(POINTS), POINTS)
    with pytest.raises(mm.MinimaxError, match="constant np is missing"):
        compile_expression(first * second, [first])


@pytest.mark.parametrize(
    "text", ["log(y)", "-log(y/(1 - y))", "y + y^3", "-y - sinh(y)", "atanh(erf(y))"]
)
def test_transforms_invert_with_and_without_a_formula(text):
    transform = compile_transform(mm.derive("normal", transform=text).family.transform)
    y = np.array([1e-9, 0.2, 0.7])
    with np.errstate(all="ignore"):
        assert transform.invert_values(transform.forward(y)) == pytest.approx(y, rel=1e-13)
        endpoints = transform.invert_values(np.array([-np.inf, np.inf, np.nan]))
    assert sorted(endpoints[:2]) == [transform.lower, transform.upper] and np.isnan(endpoints[2])
    slope = (transform.forward(y * (1 + 1e-6)) - transform.forward(y)) / (y * 1e-6)
    assert np.exp(transform.log_jacobian(y)) == pytest.approx(abs(slope), rel=1e-5)
