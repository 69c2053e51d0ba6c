"""Local engines in place of cloud warehouses, each behind a small SQLAlchemy driver, so that Daybreak runs unchanged.

`databricks+spark://` runs Databricks' SQL on Apache Spark. `bigquery+zetasql://` has ZetaSQL, BigQuery's own analyser,
type-check each statement, and then DuckDB runs sqlglot's translation of it. Neither uses the vendor's driver.
"""

import os
import re
from contextlib import closing
from functools import cache
from types import SimpleNamespace
from uuid import uuid4

import duckdb
import pytest
import sqlglot
from sqlalchemy.dialects import registry
from sqlalchemy.engine.default import DefaultDialect

DATABRICKS_PARAMETERS = 256
BIGQUERY_TYPES = {
    "VARCHAR": "STRING",
    "BIGINT": "INT64",
    "HUGEINT": "INT64",
    "INTEGER": "INT64",
    "DOUBLE": "DOUBLE",
    "DECIMAL": "NUMERIC",
    "BOOLEAN": "BOOL",
    "DATE": "DATE",
    "TIMESTAMP": "DATETIME",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP",
}


class _Connection:
    """A DB-API connection and its cursor in one. `run` takes SQL and parameters, and returns an Arrow table."""

    rowcount, description = -1, None

    def __init__(self, run):
        self._run = run

    def cursor(self):
        return _Connection(self._run)

    def execute(self, sql, parameters=None):
        table = self._run(sql, parameters)
        self.description = [(name, *[None] * 6) for name in table.column_names] or None
        self._rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def fetchmany(self, size=None):
        rows, self._rows = self._rows, []
        return rows

    fetchall = fetchmany

    def close(self):
        """There is nothing to release, commit or roll back."""

    commit = rollback = close


class _StandIn(DefaultDialect):
    @classmethod
    def import_dbapi(cls):
        return SimpleNamespace(paramstyle="named", Error=type("Error", (Exception,), {}))

    def create_connect_args(self, url):
        return [url.database], {}

    def get_isolation_level_values(self, connection):
        return ["AUTOCOMMIT"]

    def set_isolation_level(self, connection, level):
        """Every statement takes effect at once."""


class Spark(_StandIn):
    name = driver = "spark"
    supports_statement_cache = False

    def connect(self, database):
        from pyspark.sql import SparkSession

        session = SparkSession.builder.getOrCreate().newSession()
        session.catalog.setCurrentDatabase(database)

        def run(sql, parameters):
            assert len(parameters or ()) <= DATABRICKS_PARAMETERS, "Databricks refuses so many parameters"
            return session.sql(sql, parameters or None).toArrow()

        return _Connection(run)


class ZetaSql(_StandIn):
    name = driver = "zetasql"
    supports_statement_cache = False

    def connect(self, database):
        def run(script, parameters):
            assert not parameters
            with closing(duckdb.connect(database, read_only=True, config={"threads": 1})) as connection:
                connection.execute("SET TimeZone = 'UTC'")
                for statement in _statements(script):
                    _type_check(statement, connection)
                    (sql,) = sqlglot.transpile(statement, "bigquery", "duckdb")
                    # DuckDB's cast from bytes would escape all that is not plain ASCII.
                    result = connection.sql(re.sub(r"CAST\((UNHEX\('\w*'\)) AS TEXT\)", r"DECODE(\1)", sql))
                return result.to_arrow_table()

        return _Connection(run)


def _statements(script):
    ends = [token.end for token in sqlglot.tokenize(script, "bigquery") if token.token_type.name == "SEMICOLON"]
    return [script[start + 1 : end] for start, end in zip([-1, *ends], [*ends, len(script)], strict=True)]


@cache
def _language():
    from zetasql.types import LanguageOptions, NameResolutionMode, ProductMode

    language = LanguageOptions.maximum_features()
    language.product_mode = ProductMode.PRODUCT_EXTERNAL
    language.name_resolution_mode = NameResolutionMode.NAME_RESOLUTION_DEFAULT
    return language


def _type_check(statement, connection):
    from zetasql.api import Analyzer, CatalogBuilder, TableBuilder
    from zetasql.types import AnalyzerOptions, TypeKind, ZetaSQLBuiltinFunctionOptions

    catalog = CatalogBuilder("warehouse")
    for *_, name, columns, types, _ in connection.execute("SHOW ALL TABLES").fetchall():
        table = TableBuilder(name)
        for column, kind in zip(columns, types, strict=True):
            table.add_column(column, getattr(TypeKind, f"TYPE_{BIGQUERY_TYPES[kind.partition('(')[0]]}"))
        catalog.add_table(table.build())
    catalog.with_builtin_functions(ZetaSQLBuiltinFunctionOptions(language_options=_language()))
    query = re.sub(r"^\s*CREATE TEMP TABLE \w+ AS\b", "", statement)
    Analyzer(AnalyzerOptions(language_options=_language()), catalog.build()).analyze_statement(query)


registry.register("databricks.spark", __name__, "Spark")
registry.register("bigquery.zetasql", __name__, "ZetaSql")


@pytest.fixture(scope="session")
def spark_session(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    options = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
        "spark.sql.session.timeZone": "Asia/Tehran",
        # The tables are tiny, so nearly all the time goes on planning and compiling.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
    }
    session = SparkSession.builder.master("local[1]").config(map=options).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def spark_url(spark_session):
    """An empty database."""
    name = f"test_{uuid4().hex}"
    spark_session.sql(f"create database {name}")
    return f"databricks+spark:///{name}"


@pytest.fixture
def zetasql_url(tmp_path):
    return f"bigquery+zetasql:///{tmp_path}/warehouse.db"
