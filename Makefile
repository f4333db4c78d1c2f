PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint check bench bundle check-packages generated pins

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@

demo: install
	@exec $(BIN)/kafka-mcp demo

# Tests mostly wait for brokers, so three processes help even on two cores.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

# These load the settings, which would otherwise create the user's real data directory.
lint generated: export KAFKA_MCP_DATA_DIR := $(CURDIR)/.venv/data

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/kafka-mcp makemigrations --check --dry-run

check: lint test

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

bundle: .venv/installed-dev
	bundle/build "$(CURDIR)/dist/kafkamcp.mcpb"

# Builds the wheel and the bundle, validates them and server.json, and uses each outside the checkout.
check-packages: .venv/installed-dev
	$(BIN)/pytest tests/distribution/check_*.py $(ARGS)

# The tool reference and the schema snapshots. A test fails when they are out of date.
generated: .venv/installed-dev
	$(BIN)/python -m tests.support.generated

PIN := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--no-header --no-annotate

pins: .venv/installed-dev
	$(PIN) --output-file requirements.txt
	$(PIN) --extra dev --extra msk --constraint requirements.txt --output-file requirements-dev.txt
