#!/bin/sh
# Builds a real dbt project on DuckDB, and compares each imported metric with MetricFlow's answer.
# dbt pins libraries that Daybreak also uses, so it goes into an environment of its own: .tools/dbt (or $DBT_VENV).
set -eu

DBT_VENV="${DBT_VENV:-$PWD/.tools/dbt}"
if [ ! -x "$DBT_VENV/bin/mf" ]; then
    echo "Installing dbt into $DBT_VENV"
    "$1" venv --quiet --clear "$DBT_VENV"
    "$1" pip install --quiet --python "$DBT_VENV" 'dbt-metricflow[dbt-duckdb]==0.15.*' 'dbt-core<1.12'
fi
DBT_VENV="$DBT_VENV" exec pytest -q -m dbt tests/dbt
