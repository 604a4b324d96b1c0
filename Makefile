PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
BENCHMARKS := ads20k.score ads20k.backfill ads20k.scaling ads20k.changes ads20k.notebook mixed flights hot_key \
	release_latency serving cluster claims.cost claims.time_to_production

.PHONY: lab test test-slow lint bench

lab: .venv/lab-installed
	cd notebooks && "$(BIN)/f3nb" lab $(LAB_FLAGS)

test: .venv/dev-installed
	"$(BIN)/python" -m pytest --numprocesses 2 --dist loadscope --nbval-lax -m "not slow" tests notebooks

test-slow: .venv/dev-installed
	"$(BIN)/python" -m pytest --numprocesses 2 --dist loadscope -m slow tests

lint: .venv/dev-installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

bench: .venv/dev-installed
	@for name in $(BENCHMARKS); do echo "== $$name"; "$(BIN)/python" -m benchmarks.$$name || exit 1; done

.venv/%-installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "f3nb needs Python 3.11 or later. Name one with PYTHON=.")'
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --editable ".[$*]"
	touch $@
