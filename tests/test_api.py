"""The public interface is typed, and each member documents its parameters and has an example."""

import doctest
import importlib
import inspect
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

import minimaxsym as mm
from minimaxsym.selection import SiteComparison

ROOT = Path(__file__).parent.parent
CORRECT_PROGRAM = """
from fractions import Fraction

import numpy as np

import minimaxsym as mm

q: mm.Derivation = mm.derive("normal")
fit: mm.Predictive = q.fit([1, 2], counts=[2, 1], censored=[False, True], censoring="type-ii")
quantile: float = round(mm.derive("normal").fit([1, 2]).ppf(0.9), 2)
first: float = fit.update((x / 2 for x in range(5))).cdf([1, Fraction(1, 3)])[0]
low, high = fit.merge(fit).limit(0.95, "both", n=2, k=1)
mean, variance = fit.plug_in.stats()
total: float = fit.entropy() + fit.moment(2) + fit.expect(lambda y: y**2, lb=0) + fit.m
fit.rvs((2, 3), np.random.default_rng(0), n=4).mean(axis=0)
fit.plot([1, 2]).savefig("density.png")
mm.derive("gamma").fit(np.ones((2, 3)), axis=1, k=2).interval(0.9)
mm.derive("1", "scale", support=(0, 1)).fit_summary(5, maximum=2.5).sf(3)
mm.derive("exp(k*cos(z))", mm.Group("z + theta", period="2*pi")).density.subs(mm.y, 1)
mm.derive("normal", "affine", dim="d").fit([[0, 0], [1, 0], [0, 1]]).logpdf([1.0, 2.0])
mm.derive("parallelogram").fit([(0, 0), (1, 0), (0, 1)]).exact((3, 3))
verified: bool = q.verify().ok
source: str = q.export("c") + q.latex()
q.scores([1, 2, 3]).bits.sum() + q.lambdify("cdf")(1, [1, 2]) + q.risk_estimate(5).estimate
x, y = [[1.0, 0.0], [2.0, 1.0], [3.0, 0.0], [4.0, 1.0]], [1.0, 3.0, 2.0, 5.0]
mm.regress(x, y, errors="student-t", nu=4).predict([5, 0]).interval(0.9)
mm.select(np.array(x), y, top=3).predict([5, 0]).median()
mm.compare(y, ["normal", "gumbel"]).predictive.isf(0.01)
blob: bytes = mm.compress(y)
mm.decompress(blob).tolist()
"""
INCORRECT_LINES = [
    "fit.pff(0.9)",
    "q.fitt([1, 2])",
    "mm.derivee('normal')",
    "mm.derive('normal', signed='yes')",
    "q.fit([1, 2], censoring='type-i')",
    "fit.limit(0.95, n='two')",
    "mm.regress(x, y).predict([5, 0]).pff(0.9)",
    "mm.select(x, y).bestt",
    "mm.compare(y).predictive.pff(0.9)",
    "mm.compress(y).upper_case()",
]


def test_mypy_accepts_correct_use_and_reports_each_mistake(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(CORRECT_PROGRAM + "\n".join(INCORRECT_LINES), "utf-8")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(program)]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    lines = {int(line) for line in re.findall(r"program\.py:(\d+): error", report.stdout)}
    first = CORRECT_PROGRAM.count("\n") + 1
    assert lines == set(range(first, first + len(INCORRECT_LINES))), report.stdout + report.stderr


def list_public_members():
    """Each exported function and class, with the methods and properties of the classes."""
    exported = {name: getattr(mm, name) for name in mm.__all__} | {"SiteComparison": SiteComparison}
    for name, value in exported.items():
        if inspect.isfunction(value):
            yield name, value
        elif inspect.isclass(value) and value is not mm.MinimaxError:
            for member_name, member in inspect.getmembers(value):
                is_code = inspect.isfunction(member) or isinstance(
                    member, property | cached_property
                )
                if is_code and not member_name.startswith("_") and is_documented(member_name):
                    yield f"{name}.{member_name}", member


MANUAL = "\n".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))


def is_documented(name):
    """Whether the manual names the member. The others serve the package itself."""
    return re.search(rf"[`.]{name}\b", MANUAL) is not None


PUBLIC_MEMBERS = dict(list_public_members())


@pytest.mark.parametrize("name", PUBLIC_MEMBERS)
def test_public_member_documents_its_parameters_and_has_an_example(name):
    member = PUBLIC_MEMBERS[name]
    docstring = inspect.getdoc(member) or ""
    assert ">>> " in docstring
    if inspect.isfunction(member):
        section = docstring.partition("Parameters\n----------\n")[2].partition("\n\n")[0]
        documented = re.findall(r"\w+", " ".join(re.findall(r"^[^\s:][^:\n]*", section, re.M)))
        assert set(inspect.signature(member).parameters) - {"self"} <= set(documented)


MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "minimaxsym").rglob("*.py"))
    if re.search(r"^\s*>>> ", path.read_text("utf-8"), re.M)
]


@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_docstring_examples(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    module = importlib.import_module(name)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    with np.printoptions(precision=5, legacy="1.25"):
        results = doctest.testmod(module, globs={}, optionflags=flags)
    source = Path(module.__file__).read_text("utf-8")
    assert (results.failed, results.attempted) == (0, len(re.findall(r"^\s*>>> ", source, re.M)))
