VENV ?= .venv
BIN := $(VENV)/bin
BENCH_VENV ?= .venv-bench
PYTHONS := $(PYTHON) python3 python3.12 python3.13 python3.14 python
MODELS := $(sort $(wildcard models/[a-z]*.py))
BENCHMARKS ?= $(basename $(notdir $(sort $(wildcard benchmarks/[a-z]*.py))))

.PHONY: demo test conformance lint wheel notebooks bench

demo: $(VENV)/installed
	@for model in $(MODELS); do printf '\n== %s\n' $$model; $(BIN)/python $$model || exit 1; done

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --dist loadfile

conformance: $(VENV)/installed-dev
	$(BIN)/pytest -n auto -m conformance

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(VENV)/installed-dev
	.ci/check-wheel $(BIN)/python

# Runs the notebooks and stores their outputs in them.
notebooks: $(VENV)/installed-dev
	$(BIN)/python notebooks/execute.py --store

bench: $(BENCH_VENV)/installed-bench
	@for name in $(BENCHMARKS); do $(BENCH_VENV)/bin/python -m benchmarks.$$name || exit 1; done

%/installed: pyproject.toml | %/bin/python
	$*/bin/python -m pip install --quiet --editable .
	@touch $@

%/installed-dev: pyproject.toml | %/bin/python
	$*/bin/python -m pip install --quiet --editable '.[dev]'
	@touch $@

%/installed-bench: pyproject.toml | %/bin/python
	$*/bin/python -m pip install --quiet --editable '.[bench]'
	@touch $@

.PRECIOUS: %/bin/python
%/bin/python:
	@for python in $(PYTHONS); do \
		if $$python -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then \
			echo "Making $* with $$($$python --version)"; exec $$python -m venv $*; \
		fi; \
	done; \
	echo "ppc_bio needs Python 3.12 or newer, and found none among: $(strip $(PYTHONS))." >&2; \
	echo "Install one, or name it: make PYTHON=/path/to/python $(MAKECMDGOALS)" >&2; exit 1
