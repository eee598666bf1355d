PYTHON ?= python3
VENV ?= .venv
KAFKA_PORT ?= 9092
FLINK_PORT ?= 8081
# Three workers on two cores, since the tests of servers spend much of their time waiting.
PYTEST_ARGS ?= -n 3 --dist loadfile --no-loadscope-reorder
BENCH_ARGS ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock

.PHONY: demo test quick-test lint bench kafka flink flink-options lock

demo: $(VENV)/.product
	$(BIN)/shadowatt demo

test: $(VENV)/.tools
	$(BIN)/pytest $(PYTEST_ARGS)

# All that needs no JVM, Slurm or browser.
quick-test: $(VENV)/.tools
	$(BIN)/pytest $(PYTEST_ARGS) --ignore tests/integration

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports --no-cache --no-logo

bench: $(VENV)/.product
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

kafka:
	@exec $(PYTHON) -m deploy.local kafka $(KAFKA_PORT)

flink:
	@exec $(PYTHON) -m deploy.local flink $(FLINK_PORT)

flink-options:
	@$(PYTHON) -m deploy.local flink-options $(FLINK_PORT)

# Needs uv. Versions that are already pinned stay, where pyproject.toml allows them.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml setup.py requirements.lock | $(BIN)/python
	@echo "Installing Shadowatt into $(VENV)"
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.tools: pyproject.toml setup.py requirements.lock | $(BIN)/python
	@echo "Installing Shadowatt and its development tools into $(VENV)"
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.product
