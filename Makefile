# Each target sets up what it needs in .venv. `make PYTHON=python3.15 ...` picks the interpreter.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --only-binary :all: --constraint requirements.txt --constraint requirements-dev.txt

.PHONY: run test test-all lint interpreter

run: .venv/installed
	$(BIN)/python -m nli4ct_jax.main --mode=joint --out=runs/sample

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow"

test-all: test .venv/installed-benchmark
	$(BIN)/pytest -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Refuses an old interpreter, and makes .venv anew if another interpreter made it.
IDENTITY := -c 'import sys; print(sys.base_prefix, sys.version)'
.venv/pyvenv.cfg: interpreter
	@$(PYTHON) -c 'import sys; v = sys.version_info[:2]; v >= (3, 15) or sys.exit(\
	"nli4ct_jax needs Python 3.15, and $(PYTHON) is %d.%d. Run make with PYTHON=python3.15." % v)'
	@[ "$$($(BIN)/python $(IDENTITY) 2>/dev/null)" = "$$($(PYTHON) $(IDENTITY))" ] \
	&& grep -q "^version = $$($(PYTHON) -V | cut -d' ' -f2)" $@ || $(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml requirements.txt
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: .venv/installed requirements-dev.txt
	$(INSTALL) --editable ".[$*]"
	touch $@
