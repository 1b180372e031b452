# Each target creates the environment that it needs. PINS adds requirements, such as 'pymc==5.28.*'.
PYTHON ?= python3
VENV ?= .venv
PINS ?=
WORKERS ?= 2

BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -n $(WORKERS)

.PHONY: demo test test-slow test-bounds examples calibrate calibrate-quick benchmarks lint api

demo: $(VENV)/core.stamp
	for locus in ASIP MC1R; do \
		$(BIN)/pymc-wf fit pymc_wf/data/horses.csv --locus $$locus --ne 3000 --generation-time 8 \
			--time-unit years_bp --start new-mutation --seed 1 --out demo/$$locus --overwrite || exit 1; \
	done
	$(BIN)/python examples/horses.py demo/reference

test: $(VENV)/test.stamp
	$(PYTEST)

test-slow: $(VENV)/test.stamp
	$(PYTEST) -m slow

# A cache of its own, as numba does not know that its cached code has no bounds checks.
test-bounds: $(VENV)/test.stamp
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(abspath $(VENV))/bounds-cache $(PYTEST)

examples: $(VENV)/test.stamp
	$(PYTEST) -m examples

calibrate: $(VENV)/test.stamp
	$(PYTEST) -m calibration -rP

calibrate-quick: $(VENV)/test.stamp
	$(PYTEST) -m quick_calibration

api: $(VENV)/docs.stamp
	$(BIN)/pdoc --docformat numpy --no-show-source pymc_wf pymc_wf.theory.continuous -o build/api

benchmarks: $(VENV)/test.stamp
	$(BIN)/python -m benchmarks $(if $(SR),--sr $(SR))

lint: $(VENV)/lint.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/core.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e . $(PINS)
	touch $@

$(VENV)/%.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[$*]' $(PINS)
	touch $@
