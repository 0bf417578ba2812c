# Each target sets up a local virtual environment with what it needs. Only Python and a C compiler are required.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml meson.build meson.options $(shell find lssvm_fast -type f -not -name '*.pyc')

.PHONY: bench test lint benchmarks clean

bench: $(VENV)/installed
	$(BIN)/python -m lssvm_fast.bench

test: $(VENV)/installed-test
	$(BIN)/python -m pytest

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint lssvm_fast/_core.pyx lssvm_fast/_loops/*.pyx lssvm_fast/_loops/*.px[di]
	$(BIN)/mypy

benchmarks: $(VENV)/installed-test
	$(BIN)/python -m pytest benchmarks --benchmark-columns=min,median,rounds --benchmark-sort=min

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install .
	touch $@

$(VENV)/installed-test: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install '.[test,lint]'
	touch $@ $(VENV)/installed

clean:
	rm -rf $(VENV) build dist site
