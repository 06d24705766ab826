# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
DEVICE ?= cpu
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest
# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-services test-models lint docs bench

demo: .venv/has-core
	$(BIN)/medqa demo

test: .venv/has-dev
	$(PYTEST) -n 2 --dist worksteal -m "not models and not services"

# Needs the programs that .ci/run installs; the tests start their own servers, and often wait for them.
test-services: .venv/has-dev .venv/has-cluster
	$(PYTEST) -n 3 --dist worksteal -m services

# Downloads about 2 GB of small models. DEVICE=cuda or DEVICE=mps runs them there.
test-models: .venv/has-dev .venv/has-local .venv/has-serving
	MEDQA_TEST_DEVICE=$(DEVICE) $(PYTEST) -n 2 --dist loadfile -m models

lint: .venv/has-dev .venv/has-cluster .venv/has-local
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-core
	$(BIN)/python tools/make_docs.py

# About an hour. CASES="text image" runs only those; see docs/measurements.md.
bench: .venv/has-core $(if $(CASES),,.venv/has-local)
	$(BIN)/python perf/run.py $(CASES)
ifndef CASES
	$(BIN)/python perf/local_models.py likelihood --peer-batch-sizes 2 4 8
	$(BIN)/python perf/local_models.py vision --images 4
endif

$(BIN)/python:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Dagster and Great Expectations need Python 3.11 to 3.14: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

.venv/has-serving: .venv/has-local
	$(INSTALL) "transformers[serving]"
	@touch $@

.venv/has-%: .venv/has-core
	$(INSTALL) --editable ".[$*]"
	@touch $@
