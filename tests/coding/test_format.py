"""Format version 1 is frozen. Never regenerate version-1/: every release must read it."""

import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from coding_samples import build_samples

import minimaxsym as mm
from minimaxsym.coding import model, student

FROZEN_DIRECTORY = Path(__file__).parent / "version-1"
EXPECTED = json.loads((FROZEN_DIRECTORY / "expected.json").read_text())


@pytest.fixture
def set_mode(monkeypatch):
    """Force the kernel to be compiled or interpreted."""
    return lambda mode: monkeypatch.setattr(
        model.interpreter_budget, "spend_steps", lambda steps: mode == "interpreted"
    )


@pytest.mark.parametrize("mode", ["compiled", "interpreted"])
@pytest.mark.parametrize("name", EXPECTED)
def test_version_1_files_decode(name, mode, set_mode):
    set_mode(mode)
    values = mm.decompress((FROZEN_DIRECTORY / f"{name}.mxs").read_bytes())
    digest = hashlib.sha256(values.tobytes()).hexdigest()
    assert [values.dtype.str, len(values), digest] == EXPECTED[name]


@pytest.mark.parametrize("kind", ["auto", "plain"])
@pytest.mark.parametrize("name", ["specials", "outliers", "drift", "zeros", "runs", "ranks"])
def test_compiled_and_interpreted_runs_write_equal_bytes(name, kind, set_mode):
    values = build_samples()[name][:300]
    set_mode("compiled")
    blob = mm.compress(values, model=kind)
    set_mode("interpreted")
    assert mm.compress(values, model=kind) == blob


def test_the_table_of_tails_is_unchanged():
    digest = hashlib.sha256(student.build_tail_table().astype("<i8").tobytes()).hexdigest()
    assert digest[:32] == "26257dafeb9bc8ca08f51b05351f7627"


def test_machine_code_has_no_fused_or_library_arithmetic():
    mm.compress(build_samples()["long"])
    kernel = model.compile_kernel()
    fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)  # cached code cannot be inspected
    (signature,) = kernel.signatures
    fresh.compile(signature)
    assert "fmul double" in fresh.inspect_llvm(signature)
    forbidden = r"\bf(add|sub|mul|div) (?!double|<)|@(llvm\.)?(fma|fmuladd|exp|log|pow)\w*[.(]"
    assert not re.search(forbidden, fresh.inspect_llvm(signature))
    assert not re.search(r"\bv?fn?m(add|sub|la|ls)", fresh.inspect_asm(signature))


def test_a_short_series_does_not_load_numba():
    code = (
        "import sys, minimaxsym as mm;"
        "mm.decompress(mm.compress([i * i % 97 for i in range(200)]));"
        "sys.exit(bool({'numba', 'sympy', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
