PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Modules compile when they are first imported, and most never are.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --editable

.PHONY: demo test lint verify derivations gallery bench

demo: $(VENV)/.has-base
	$(BIN)/minimaxsym derive normal
	$(BIN)/minimaxsym predict normal examples/nile.csv --column flow

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

verify: $(VENV)/.has-base
	$(BIN)/python -m derivations

derivations: $(VENV)/.has-base
	$(BIN)/python -m derivations --pdf build/derivations.pdf

gallery: $(VENV)/.has-base
	$(BIN)/python docs/make_gallery.py > docs/gallery.md

# `make bench ONLY="derive closed"` runs some of them.
bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-base: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@ $(VENV)/.has-base
