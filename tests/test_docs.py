"""Every example in the manual runs, and prints what the page says."""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PROGRAMS = {r"--pdf\b": "pdflatex", r"\bcc ": "cc", r"\bgcc ": "gcc", r"\bRscript ": "Rscript"}


@pytest.fixture(autouse=True)
def restore_print_options():
    with np.printoptions():
        yield


def find_examples(page):
    return re.findall(r"^```(pycon|console)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_python(text, namespace, page):
    test = doctest.DocTestParser().get_doctest(text, namespace, page.name, str(page), 0)
    report = []
    doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False)
    assert not report, "".join(report)
    namespace.update(test.globs)


def run_shell(text):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        process = subprocess.run(
            ["bash", "-c", command],
            env=os.environ | {"PATH": path, "COLUMNS": "80", "PYTHONUTF8": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        transcript = f"$ {command}\n{process.stdout}"
        assert process.returncode == 0 or re.search("Error|failed", expected), transcript
        assert doctest.OutputChecker().check_output(expected, process.stdout, FLAGS), transcript


@pytest.mark.parametrize("page", [p for p in PAGES if find_examples(p)], ids=lambda page: page.stem)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, text in find_examples(page):
        for pattern, program in PROGRAMS.items():
            if language == "console" and re.search(pattern, text) and not shutil.which(program):
                pytest.skip(f"the rest of the page needs {program}")
        run_python(text, namespace, page) if language == "pycon" else run_shell(text)


def test_the_gallery_is_up_to_date():
    gallery = runpy.run_path(str(ROOT / "docs" / "make_gallery.py"))["build_gallery"]()
    assert (ROOT / "docs" / "gallery.md").read_text("utf-8") == gallery + "\n", "run make gallery"


def test_every_notebook_cell_has_rich_output():
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": ROOT / "examples"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert len(outputs) == sum(cell.cell_type == "code" for cell in notebook.cells)
    assert all(set(output.data) - {"text/plain"} for output in outputs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_link_targets_exist(page):
    prose = re.sub(r"```.*?```|\$\$.*?\$\$", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
