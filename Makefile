PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# Tests wait for other processes, so three keep two cores busy.
IN_PARALLEL := --numprocesses 3

.PHONY: run install test test-all test-services test-install fuzz lint demo conformance harnesses bench requirements

run: install
	$(BIN)/hubctl serve --port $(PORT)

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

test: install
	$(BIN)/pytest $(IN_PARALLEL) -m "not slow"

# Also those that are marked slow.
test-all: install
	$(BIN)/pytest $(IN_PARALLEL)

# The same tests on PostgreSQL and Redis, which they start themselves, and those about many nodes and faults.
test-services: install
	HUB_TEST_SERVICES=1 $(BIN)/pytest $(IN_PARALLEL) --ignore tests/browser/test_accessibility.py

# Installed copies on each Python, and these targets in a fresh clone. It downloads packages.
test-install: install
	$(BIN)/pytest tests/install

# Schemathesis against the API, on both databases. FUZZ_SEED=2 tries other cases.
fuzz: install
	$(BIN)/python -m tests.fuzzing
	HUB_TEST_SERVICES=1 $(BIN)/python -m tests.fuzzing

# The checks load the settings, which make keys: keep those out of the real data folder.
lint: export HUB_DATA_DIR := .cache/lint
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

demo: install
	@exec $(BIN)/python -m examples.demo

conformance: install
	$(BIN)/python -m tests.conformance

harnesses: install
	$(BIN)/python -m tests.harnesses

bench: install
	$(BIN)/python -m benchmarks.gateway

requirements:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.txt
