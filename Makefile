# Each target sets up what it needs in .venv. `make PYTHON=python3.12 ...` picks the interpreter.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-all lint

run: .venv/installed
	$(BIN)/python -m nli4ct_jax.main --mode=joint --out=runs/sample

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow"

test-all: test
	$(BIN)/pytest -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet --constraint requirements.txt --constraint requirements-dev.txt --editable ".[dev]"
	touch $@
