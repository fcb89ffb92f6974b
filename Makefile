PYTHON ?= python3
PEER_PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: run test test-fast test-spark test-sql test-notebook lint browser sql-packages benchmark

run: .venv/has-app
	$(BIN)/cutline $(ARGS)

test: lint browser
	$(BIN)/pytest --numprocesses=3 --dist=worksteal $(ARGS)

test-fast: .venv/has-tools
	$(BIN)/pytest --numprocesses=auto --dist=worksteal -m "not slow and not browser" $(ARGS)

# Spark needs Java 17 or later.
test-spark: .venv/has-tools
	$(BIN)/pip install --quiet pyspark
	CUTLINE_ENGINES=spark $(BIN)/pytest tests/io/test_out_of_core.py $(ARGS)

test-sql: .venv/has-sql-clients .venv/has-databases sql-packages
	$(BIN)/pytest tests/sql/on_engines.py $(ARGS)

test-notebook: browser
	$(BIN)/pip install --quiet jupyterlab
	$(BIN)/pytest tests/browser/in_jupyterlab.py $(ARGS)

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: browser .venv/has-peers
	$(BIN)/python -m benchmarks $(ARGS)

# rapidstats has no build for Python 3.15, so it is timed in an environment of its own.
.venv/has-peers: benchmarks/requirements-peers.txt | $(BIN)/pip
	$(PEER_PYTHON) -m venv --clear .venv/peers
	.venv/peers/bin/pip install --quiet -r benchmarks/requirements-peers.txt
	touch $@

# Chromium on PATH, else Debian's package, else Playwright's own.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo -n)
browser: .venv/has-tools
	@command -v chromium || command -v chromium-browser \
	|| { command -v apt-get && grep -q '^ID=debian' /etc/os-release && $(AS_ROOT) apt-get update -qq \
	     && $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium; } \
	|| $(BIN)/playwright install chromium

# LibreOffice, its bridge to the system's Python, and Java for Spark, from Debian's packages.
sql-packages:
	@{ command -v soffice && command -v java && /usr/bin/python3 -c 'import uno'; } >/dev/null 2>&1 \
	|| { $(AS_ROOT) apt-get update -qq && $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
	     --no-install-recommends libreoffice-calc-nogui python3-uno default-jre-headless; }

.venv/has-databases: | $(BIN)/pip
	@command -v micromamba >/dev/null || { echo "make test-sql needs micromamba on PATH, for PostgreSQL and MySQL."; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/.venv/databases" --override-channels --channel conda-forge \
	    postgresql mysql-server
	touch $@

.venv/has-sql-clients: tests/sql/requirements.txt .venv/has-tools
	$(BIN)/pip install --quiet -r tests/sql/requirements.txt
	touch $@

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Cutline needs Python 3.15 or later.")'
	$(PYTHON) -m venv .venv

.venv/has-app: requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-tools: requirements-dev.txt .venv/has-app
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
