"""Imports the stored manifest, which dbt 1.11 wrote for the project in shop/."""

import json
from pathlib import Path

import pandas as pd
import pytest

from daybreak import api
from daybreak.catalog.metrics import metrics_of
from daybreak.core.errors import ConfigError
from tests.support.dbt import LAST, NOT_IMPORTED, importing, shop_tables, write_tables
from tests.support.projects import daybreak

MANIFEST = Path(__file__).with_name("semantic_manifest.json")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    write_tables(folder)
    own = '[dbt.metrics.revenue]\nunit = "currency"\n[metrics.profit]\nformula = "revenue - costs"'
    return importing(folder, MANIFEST, own)


def edited(folder, name, **changes):
    """The manifest, with keys of one metric's `type_params` replaced."""
    manifest = json.loads(MANIFEST.read_text())
    next(metric for metric in manifest["metrics"] if metric["name"] == name)["type_params"] |= changes
    (folder / "edited.json").write_text(json.dumps(manifest))
    return folder / "edited.json"


def counted(name, rows):
    status, is_us = rows["status"].str.lower(), (rows["country"] == "US").fillna(False)
    customers = shop_tables()["customers"]
    gold = rows["customer_id"][rows["customer_id"].isin(customers["id"][customers["tier"] == "gold"])]
    return {
        "revenue": rows["amount"].sum(),
        "profit": 0.4 * rows["amount"].sum(),
        "coupon_orders": rows["coupon"].count(),
        "mean_order": rows["amount"].mean(),
        "paid_us_revenue": rows["amount"][is_us & status.isin(["paid", "shipped"])].sum(),
        "gold_buyers": gold[gold > 10].nunique(),
        "us_refund_rate": (status[is_us] == "refunded").mean(),
        "margin": 40,
    }[name]


@pytest.mark.parametrize(
    "name",
    ["revenue", "profit", "coupon_orders", "mean_order", "paid_us_revenue", "gold_buyers", "us_refund_rate", "margin"],
)
def test_weekly_values_equal_an_independent_count(project, name):
    orders = shop_tables()["orders"]
    weeks = orders.groupby(orders["ordered_at"].dt.to_period("W").dt.start_time)
    shown = api.show(name, grain="week", config=project.config.file, as_of=LAST).set_index("date")["value"]
    assert shown.to_dict() == pytest.approx({week: counted(name, rows) for week, rows in weeks})


def test_metrics_keep_their_labels_and_own_dimensions_but_no_personal_one(project):
    metrics = metrics_of(project.settings)
    assert (metrics["revenue"].title, metrics["revenue"].dimensions) == ("Gross revenue", ("country", "status"))
    assert (metrics["order_value"].unit, metrics["conversion"].dimensions) == ("currency", ())
    shown = project.settings.metrics_of(project.config.report("daily"))
    assert "us_refund_rate" in shown and not [name for name in shown if "__" in name]
    assert not metrics["us_refund_rate__numerator"].alerts


def test_check_names_what_was_not_imported_and_why(project):
    result = daybreak("check", "--config", project.config.file, "--as-of", LAST)
    assert result.code == 0, result.out
    notes = dict(
        line.split("dbt metric ")[1].split(": ", 1) for line in result.out.splitlines() if "dbt metric" in line
    )
    assert set(notes) == set(NOT_IMPORTED) and all(NOT_IMPORTED[name] in notes[name] for name in notes)


def test_asking_for_a_metric_that_was_not_imported_gives_the_reason(tmp_path):
    with pytest.raises(ConfigError, match=r"median_order.* a median cannot be combined"):
        importing(tmp_path, MANIFEST, '[metrics.twice]\nformula = "2 * median_order"')


def test_a_metric_in_the_config_keeps_its_name_and_does_not_leak_into_dbts_formulas(tmp_path):
    project = importing(tmp_path, MANIFEST, 'by = ["country"]\n[metrics.orders]\nsql = "select 1"')
    metrics = project.settings.metrics
    assert (metrics["orders"].sql, "already has" in project.config.not_imported["orders"]) == ("select 1", True)
    assert metrics["order_value"].formula == "revenue / order_value__denominator"
    assert metrics["revenue"].by == ("country",)


def test_a_simple_metric_may_hold_its_own_aggregation(tmp_path):
    write_tables(tmp_path)
    aggregation = {"semantic_model": "orders", "agg": "sum"}
    project = importing(
        tmp_path, edited(tmp_path, "revenue", measure=None, expr="2", metric_aggregation_params=aggregation)
    )
    assert api.show("revenue", config=project.config.file, as_of=LAST)["value"].sum() == 2 * len(
        shop_tables()["orders"]
    )


@pytest.mark.parametrize(
    ("expression", "formula"),
    [
        ("CAST(Sales AS DOUBLE) / NULLIF((sales + costs), 0)", "(revenue) / ((revenue + costs))"),
        ("sales::float / costs", "revenue / costs"),
        ("nullif(sales, 0) - costs", None),
        ("sales -- costs", None),
        ("coalesce(sales, 0) % costs", None),
    ],
)
def test_only_plain_arithmetic_is_read_from_an_expression(tmp_path, expression, formula):
    metrics = importing(tmp_path, edited(tmp_path, "margin", expr=expression)).settings.metrics
    assert (metrics["margin"].formula if "margin" in metrics else None) == formula


@pytest.mark.parametrize(
    ("text", "problem"),
    [(None, "dbt parse"), ("{", "not a semantic_manifest"), ('{"nodes": {}, "metrics": {}}', "semantic_models")],
)
def test_a_missing_or_wrong_file_is_named(tmp_path, text, problem):
    if text:
        (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(ConfigError, match=f"manifest.json.*{problem}"):
        importing(tmp_path, "manifest.json")


def test_days_are_dbts_own_in_any_time_zone(project):
    orders = shop_tables()["orders"]
    shown = api.show("orders", config=project.config.file, as_of=LAST).set_index("date")["value"]
    assert shown.to_dict() == orders.groupby(pd.Grouper(key="ordered_at", freq="D")).size().to_dict()
