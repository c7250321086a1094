# Needs only Python 3.11 or later. `make run ARGS="--port 8001"` and `make test ARGS="-k store"`
# pass options on.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test lint format lock

run: $(VENV)/.installed
	$(BIN)/clickrank demo $(ARGS)

test: lint
	$(BIN)/pytest --numprocesses 2 $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# One lock for every platform and Python version. It keeps its pins unless ARGS=--upgrade.
lock: $(BIN)/pip
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file constraints.txt $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("clickrank needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: PACKAGE := .
$(VENV)/.installed-dev: PACKAGE := .[dev]
$(VENV)/.installed $(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing the locked packages into $(VENV); the first time takes a minute or two."
	@$(INSTALL) --editable '$(PACKAGE)'
	@$(BIN)/python -m compileall -q app
	@touch $(VENV)/.installed $@
