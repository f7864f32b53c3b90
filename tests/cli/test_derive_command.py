import json
import shutil
import subprocess
import sys

import pytest
from commands import run_command

import minimaxsym as mm
from minimaxsym.api.derivation import FORMULA_NAMES
from minimaxsym.cli import derive


def test_every_listed_family_derives():
    for entry in json.loads(run_command("families", "--json").stdout):
        result = json.loads(run_command("derive", entry["name"], "--json").stdout)
        assert result["form"] in ("closed", "finite-sum", "integral")
        assert result["steps"][0]["kind"] == "model"


def test_latex_is_the_derivations():
    assert run_command("derive", "normal", "--latex").stdout.strip() == mm.derive("normal").latex()


def test_formulas_with_an_argument():
    def show_formula(*arguments):
        return run_command("derive", "exponential", "--show", *arguments)

    assert "(3/4)^(-1/m) - 1" in show_formula("quantile", "--probability", "0.25").stdout
    assert show_formula("risk_expansion", "--order", "1", "--latex").stdout == "\\frac{1}{2 m}\n"
    assert "m > 2" in json.loads(show_formula("moment", "--order", "2", "--json").stdout)["moment"]
    assert "--order applies only" in show_formula("cdf", "--order", "2").stderr


def test_show_offers_every_formula():
    assert set(derive.FORMULAS) == set(FORMULA_NAMES)


def test_a_real_constant_takes_a_negative_value():
    options = ["--density", "exp(a*x - x^2/2)", "--group", "location", "--set", "a=-1"]
    assert "--real a" in run_command("derive", *options).stderr
    assert "normal with mean Ybar" in run_command("derive", *options, "--real", "a").stdout


def test_constants_can_be_set():
    family_options = ["--density", "z^(k-1)*exp(-z)", "--support", "z>0", "--group", "scale"]
    assert "shapes 5/2 and 5*m/2" in run_command("derive", *family_options, "--set", "k=2.5").stdout


def test_verify_exits_1_unless_the_claim_is_proved():
    claim = "m*T^m/(T + y)^(m + 1)"
    assert run_command("verify", "exponential", "--claim", claim).exit_code == 0
    for cap in (7, 10**9):
        capped = claim.replace("m", f"min(m, {cap})")
        result = run_command("verify", "exponential", "--claim", capped, "--json")
        assert (result.exit_code, json.loads(result.stdout)["ok"]) == (1, False)


def test_a_refusal_is_one_message():
    result = run_command("derive", "--density", "exp(-z)", "--group", "location")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: exp(-z) is not a density")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_pdf_is_written_but_not_over_a_file(tmp_path):
    path = tmp_path / "q.pdf"
    assert run_command("derive", "exponential", "--pdf", str(path)).exit_code == 0
    written = path.read_bytes()
    assert written.startswith(b"%PDF")
    assert run_command("derive", "normal", "--pdf", str(path)).exit_code == 2
    assert path.read_bytes() == written


@pytest.mark.parametrize(
    ("code", "libraries"),
    [
        ("import minimaxsym", "numpy sympy"),
        (
            "from minimaxsym.cli.main import main; main(['-h'], standalone_mode=False)",
            "numpy sympy",
        ),
        ("import minimaxsym as mm; mm.derive('normal').density", "scipy numba pandas matplotlib"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, libraries):
    check = f"{code}\nimport sys; print([m for m in {libraries.split()} if m in sys.modules])"
    output = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout
    assert output.endswith("[]\n")
