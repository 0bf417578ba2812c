# Each target sets up a local virtual environment with what it needs. Only Python and a C compiler are required.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml meson.build meson.options $(shell find lssvm_fast -type f -not -name '*.pyc')

.PHONY: bench test test-windows test-arm lint benchmarks docs sanitize races clean

bench: $(VENV)/installed
	$(BIN)/python -m lssvm_fast.bench

test: $(VENV)/installed-test
	$(BIN)/python -m pytest

# These two cross-compile on Debian or Ubuntu. TESTS="tests/test_svm.py ..." narrows them.
test-windows:
	PYTHON=$(PYTHON) cross/windows.sh $(TESTS)

test-arm:
	PYTHON=$(PYTHON) cross/arm.sh $(TESTS)

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(filter %.pyx %.pxd %.pxi,$(SOURCES))
	$(BIN)/mypy

benchmarks: $(VENV)/installed-test
	mkdir -p build
	$(BIN)/python -m pytest benchmarks --benchmark-json=build/benchmarks.json --benchmark-columns=min,rounds \
	  --benchmark-min-rounds=2 --benchmark-max-time=0.5
	$(BIN)/python benchmarks/report.py build/benchmarks.json build/speedups.png
	$(BIN)/python benchmarks/measure_threads.py

docs: $(VENV)/installed-docs
	$(BIN)/sphinx-build -W -q docs site

# The tests on a bounds-checking AddressSanitizer build (GCC, Linux). Python never frees some memory, hence detect_leaks.
# The sanitizer's own memory would count in the tests that read a process's size, so they are left out.
sanitize:
	$(PYTHON) -m venv $(VENV)-sanitize
	$(VENV)-sanitize/bin/python -m pip install '.[test]' -Csetup-args=-Dboundscheck=true \
	  -Csetup-args=-Db_sanitize=address -Csetup-args=-Db_lundef=false -Csetup-args=-Ddebug=true \
	  -Csetup-args=-Dc_args=-fsanitize=bounds -Csetup-args=-Dc_link_args=-fsanitize=bounds
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	  ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=halt_on_error=1 $(VENV)-sanitize/bin/python -m pytest --capture=sys \
	  -k "not (keeps_to_its_limit or to_the_limit or before_it_allocates or pile_up)"

# The tests of threads on a ThreadSanitizer build (GCC, Linux). It cannot follow OpenBLAS's threads, and starts one of
# its own, which the test of the environment would count.
races:
	$(PYTHON) -m venv $(VENV)-races
	$(VENV)-races/bin/python -m pip install '.[test]' -Csetup-args=-Db_sanitize=thread -Csetup-args=-Db_lundef=false \
	  -Csetup-args=-Ddebug=true
	LD_PRELOAD="$$($(CC) -print-file-name=libtsan.so)" OPENBLAS_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1 \
	  $(VENV)-races/bin/python -m pytest --capture=sys -k "not environment" tests/test_threads.py tests/test_linalg.py \
	  tests/test_sparse_factor.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install .
	touch $@

$(VENV)/installed-test: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install '.[test,lint]'
	touch $@ $(VENV)/installed

$(VENV)/installed-docs: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install '.[docs]'
	touch $@ $(VENV)/installed

clean:
	rm -rf $(VENV) $(VENV)-sanitize $(VENV)-races build dist site
