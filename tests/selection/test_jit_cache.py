"""Compiled code runs where Numba cannot write a cache."""

import os
import subprocess
import sys
from pathlib import Path

import minimaxsym

SCRIPT = """
import numpy as np, minimaxsym as mm
from minimaxsym.selection import kernels
compiled = [f for f in vars(kernels).values() if hasattr(f, "py_func")]
assert len(compiled) > 5 and not any(function.stats.cache_path for function in compiled)
rng = np.random.default_rng(0)
assert np.isfinite(mm.regress(rng.normal(size=(9000, 3)), rng.normal(size=9000)).code_lengths).all()
"""


def test_kernels_load_and_run_without_a_writable_cache_directory(tmp_path):
    (tmp_path / "file").touch()
    settings = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),  # not even root can create this
    }
    root = Path(minimaxsym.__file__).parents[1]
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, env=os.environ | settings, cwd=root)
