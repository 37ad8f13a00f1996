PYTHON ?= python3
BIN := .venv/bin
# Installed first, so that sentence-transformers keeps the build that you choose.
TORCH ?= torch==2.13.0
INSTALL := $(BIN)/uv pip install --python $(BIN)/python

# Compiled files make each of the many processes that tests start quicker.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs pictures bench

demo: .venv/.for-demo
	$(BIN)/slicewatch demo $(ARGS)

# A third worker fills the time in which the others wait for a browser or a server.
test: .venv/.for-tests
	$(MAKE) --jobs 2 lint .venv/.compiled
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --durations 15 $(ARGS)

lint: .venv/.for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# In a network with only loopback, since promptfoo posts an event even with telemetry off.
bench: export EARLIER ?= $(CURDIR)/.bench/earlier/core
bench: .bench/.peers .bench/earlier
	unshare --net --map-root-user sh -ec 'ip link set lo up; \
	  $(BIN)/python -m tests.bench.harness $(ARGS); $(BIN)/python -m tests.bench.scale; \
	  $(BIN)/python -m tests.bench.same_passes'

docs: .venv/.for-tests
	$(BIN)/python -m tests.support.reference > docs/commands.md
	$(BIN)/python -m tests.support.new_store > core/slicewatch/store/schema/new_store.sql

pictures: .venv/.for-tests
	$(BIN)/python -m tests.support.pictures

# pip fetches torch, since it knows the user's own package sources. uv is quicker for the rest.
.venv/.with-torch:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile $(TORCH)
	$(BIN)/python -m pip install uv
	touch $@

.venv/.for-demo: pyproject.toml | .venv/.with-torch
	$(INSTALL) --editable ".[local]"
	touch $@

.venv/.for-tests: pyproject.toml | .venv/.with-torch
	$(INSTALL) --editable ".[local,dev]"
	touch $@ .venv/.for-demo

# While mypy has one core, the other compiles what tests import. The real run reports any error.
.venv/.compiled: .venv/.for-tests
	-$(BIN)/pytest --collect-only >/dev/null
	touch $@

# The last release, which the large gate is timed against.
.bench/earlier:
	mkdir -p $@
	git archive 1528e7c core | tar -x -C $@

# The peers are no dependencies of ours, so they get a folder of their own. promptfoo needs Node 22,
# and of its many optional packages only SQLite's.
.bench/.peers: | .venv/.for-tests
	$(BIN)/uv venv --allow-existing .bench/python
	$(BIN)/uv pip install --compile-bytecode --python .bench/python pydantic-evals inspect-ai openai aiohttp httpx
	npm install --no-audit --no-fund --omit=optional --prefix .bench promptfoo
	cd .bench && npm install --no-audit --no-fund --omit=optional "$$(node -p \
	  '`@libsql/linux-$${process.arch}-gnu@$${require("./node_modules/libsql/package.json").version}`')"
	touch $@
