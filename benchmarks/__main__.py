"""Run the named benchmarks, or all of them: each in a fresh process, on one thread."""

import os
import platform
import subprocess
import sys

NAMES = (
    "derive",
    "proofs",
    "closed",
    "export",
    "posterior",
    "regression",
    "coverage",
    "life_tests",
    "shapes",
    "extensions",
    "selection",
    "recovery",
    "coding",
    "reading",
    "end_to_end",
    "slow_calls",
    "survey",
)
LIBRARIES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "POLARS_MAX")

selected = sys.argv[1:] or NAMES
if unknown := set(selected) - set(NAMES):
    sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(NAMES)}.")
print(f"Python {platform.python_version()} on {platform.machine()}", flush=True)
environment = os.environ | {f"{library}_THREADS": "1" for library in LIBRARIES}
environment.pop("PYTHONDONTWRITEBYTECODE", None)  # a start should not pay for compiling
runs = [
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], env=environment, check=False)
    for name in selected
]
sys.exit(any(run.returncode for run in runs))
