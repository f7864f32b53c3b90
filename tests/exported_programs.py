"""Run many exports together: in one C program, one R process, or this interpreter."""

import shutil
import subprocess
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

STRICT_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZER_FLAGS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
LANGUAGES = ("c", "r", "python")


class Job(NamedTuple):
    """Calls on one export. Each is a function's name without its prefix, then its arguments.

    An argument is a number, or a list for a row.
    """

    export: Callable[[str, str], str]  # (language, name) -> source
    updates: list[tuple]
    queries: list[tuple]


def list_updates(lower, upper=None):
    if upper is None:
        return [("update", value) for value in lower]
    return [("update_censored", *bounds) for bounds in zip(lower, upper, strict=True)]


def require_program(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    return program


def run_program(command):
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")
    return np.array(run.stdout.split(), float)


def compile_and_run(source, statements, directory, flags=()):
    path = directory / "main.c"
    path.write_text(f"{source}\n#include <stdio.h>\nint main(void) {{ {statements} }}\n")
    command = [require_program("cc"), *STRICT_FLAGS, *flags, path, "-o", directory / "main", "-lm"]
    subprocess.run(command, check=True)
    return run_program(["env", "ASAN_OPTIONS=detect_leaks=0", directory / "main"])


def run_r(source, directory):
    (directory / "main.R").write_text(f"invisible(compiler::enableJIT(0))\n{source}")
    options = ["--vanilla", "--default-packages=NULL"]
    return run_program([require_program("Rscript"), *options, directory / "main.R"])


def run_jobs(language, jobs, directory, flags=()):
    """The results of each job's queries. Jobs with the same `export` share its source."""
    exports = dict.fromkeys(job.export for job in jobs)
    names = {export: f"q{index}" for index, export in enumerate(exports)}
    source = "\n".join(export(language, name) for export, name in names.items())
    calls = [_format_job(language, names[job.export], job) for job in jobs]
    if language == "c":
        values = compile_and_run(source, "\n".join(calls), directory, flags)
    elif language == "r":
        values = run_r("\n".join([source, *calls]), directory)
    else:
        exec("\n".join([source, *calls]), {"results": (results := [])})
        values = np.array(results, float)
    return np.split(values, np.cumsum([len(job.queries) for job in jobs])[:-1])


_SYNTAX = {  # a row, infinity, NaN, the start, an update, a query and the whole job
    "c": (
        *("(double[]){{{}}}", "INFINITY", "NAN", "{0}_state s; {0}_init(&s);"),
        *("{}(&s, {});", 'printf("%.17g ", {}(&s, {}));', "{{ {} }}"),
    ),
    "r": (
        *("c({})", "Inf", "NaN", "s <- {0}_init()"),
        *("s <- {}(s, {})", 'cat(sprintf("%.17g ", {}(s, {})))', "{}"),
    ),
    "python": (
        *("[{}]", "inf", "nan", "s = {0}_init()"),
        *("s = {}(s, {})", "results.append({}(s, {}))", "{}"),
    ),
}


def _format_job(language, name, job):
    row, infinity, not_a_number, start, update, query, block = _SYNTAX[language]

    def format_arguments(values):
        texts = (row.format(format_arguments(v)) if np.ndim(v) else repr(float(v)) for v in values)
        return ", ".join(texts).replace("inf", infinity).replace("nan", not_a_number)

    lines = [start.format(name)]
    for template, calls in ((update, job.updates), (query, job.queries)):
        lines += (template.format(f"{name}_{f}", format_arguments(rest)) for f, *rest in calls)
    return block.format("\n".join(lines))
