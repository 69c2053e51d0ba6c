# uv comes from PATH, or else is installed into .tools.
UV := $(or $(shell command -v uv),.tools/bin/uv)
RUN := $(UV) run --locked

.PHONY: demo test test-generic-cpu test-install test-dbt test-trino test-clickhouse test-mysql test-spark test-zetasql
.PHONY: test-drivers lint references

demo: $(UV)
	@scripts/system-packages.sh run
	$(RUN) --no-dev daybreak demo

test: $(UV)
	@scripts/system-packages.sh test
	$(RUN) pytest -q -n auto

test-generic-cpu: $(UV)
	$(RUN) scripts/test-generic-cpu.sh

test-install: $(UV)
	scripts/test-install.sh $(UV)

test-dbt: $(UV)
	$(RUN) scripts/test-dbt.sh $(UV)

test-trino: $(UV)
	$(RUN) scripts/test-trino.sh

test-clickhouse: $(UV)
	$(RUN) --group chdb pytest -q -m clickhouse tests/warehouse

test-mysql: $(UV)
	$(RUN) scripts/test-mysql.sh

test-spark: $(UV)
	$(RUN) --group spark pytest -q -m spark

test-zetasql: $(UV)
	$(RUN) --group zetasql pytest -q -m zetasql

test-drivers: $(UV)
	$(RUN) --group drivers pytest -q -m drivers

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

references: $(UV)
	$(RUN) python docs/references.py

.tools/bin/uv:
	@echo "uv is not on PATH, so it is being installed into .tools"
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
