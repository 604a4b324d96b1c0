PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PEERS_VENV ?= .venv/peers
BENCHMARKS := ads20k.score ads20k.backfill ads20k.scaling ads20k.changes ads20k.footprint ads20k.live ads20k.notebook mixed flights lookups hot_key hot_score \
	grocer.backfill grocer.appends grocer.growth sequences.score sequences.footprint search.compare \
	cold_start release_latency release_many serving logging_cost workers replies audits ingestion replicas kafka cluster claims.cost claims.time_to_production
LOWEST_TESTS := $(addprefix tests/, compatibility data export language test_pickling.py batch/test_command.py \
	docs/test_pages.py notebook/test_defining.py notebook/test_families.py notebook/test_readme.py notebook/test_releasing.py \
	notebook/test_shown_values.py release/test_boosters.py release/test_model_guards.py release/test_models.py runtime/test_callers_memory.py runtime/test_calls.py \
	runtime/test_values.py serving/test_connections.py serving/test_routes.py kafka)
# tests/browser/test_monitor.py runs it.
SLOW_NOTEBOOK := notebooks/06_monitoring.ipynb

.PHONY: lab warm test test-slow test-lowest lint docs bench

lab: .venv/lab-installed
	@echo "==> Opening the quickstart in JupyterLab"
	cd notebooks && "$(BIN)/f3nb" lab $(LAB_FLAGS)

# So that no test or benchmark waits for a kernel.
warm: .venv/dev-installed
	"$(BIN)/f3nb" warm

test: warm
	"$(BIN)/python" -m pytest --numprocesses 2 --dist loadscope --nbval-lax -m "not slow" tests notebooks --ignore $(SLOW_NOTEBOOK)

test-slow: warm $(PEERS_VENV)/installed
	"$(BIN)/python" -m pytest --numprocesses 2 --dist loadscope -m slow tests

test-lowest: .venv/lowest/installed
	.venv/lowest/bin/f3nb warm
	.venv/lowest/bin/python -m pytest --numprocesses 2 --dist loadscope -m "not slow" $(LOWEST_TESTS)

lint: .venv/dev-installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

docs: .venv/docs-installed
	PATH="$(BIN):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build
	@echo "Open site/index.html, or run .venv/bin/mkdocs serve to search it too."

bench: warm $(PEERS_VENV)/installed
	@for name in $(BENCHMARKS); do echo "== $$name"; "$(BIN)/python" -m benchmarks.$$name || exit 1; done

# The oldest version of each dependency that pyproject.toml allows, and then the tests' tools without moving those.
.venv/lowest/installed: .venv/dev-installed
	"$(BIN)/uv" venv --quiet --clear --python "$(BIN)/python" $(@D)
	"$(BIN)/uv" pip install --quiet --python $(@D) --resolution lowest-direct --requirements pyproject.toml --extra all
	"$(BIN)/uv" pip freeze --quiet --python $(@D) > $(@D)/versions.txt
	"$(BIN)/uv" pip install --quiet --python $(@D) --constraints $(@D)/versions.txt --editable ".[dev]"
	touch $@

# Featuretools needs pandas 2, and the pkg_resources that later setuptools lack.
$(PEERS_VENV)/installed: | .venv/dev-installed
	"$(BIN)/uv" venv --quiet --clear --python "$(BIN)/python" $(@D)
	"$(BIN)/uv" pip install --quiet --python $(@D) featuretools==1.31.0 "pandas==2.2.*" pyarrow "setuptools<81"
	touch $@

.venv/%-installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "f3nb needs Python 3.11 or later. Name one with PYTHON=.")'
	@test -x "$(BIN)/pip" || { echo "==> Creating .venv"; $(PYTHON) -m venv .venv; }
	@echo "==> Installing f3nb[$*] into .venv. The first time, this takes a few minutes."
	"$(BIN)/pip" install --editable ".[$*]"
	@touch $@
