"""A formula is applied to its inputs' values for each segment and period, and is then an ordinary metric."""

import io
import json
import random
from datetime import datetime
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from daybreak import api
from daybreak.core.formula import CONSTANT, as_fraction, evaluate, parse
from daybreak.core.rollup import roll_up
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import read_snapshot
from tests.support.events import EventTally, shop_log
from tests.support.projects import daybreak, write_project

END = datetime(2024, 5, 12)
BY = ["platform", "country"]
FORMULAS = {
    "order_value": ("revenue / purchases", "ratio"),
    "net": ("revenue * 0.8 - 2 * purchases", "sum"),
    "not_bought": ("1 - purchases / views", "ratio"),
    "per_buyer": ("revenue / buyers", "formula_rate"),
    "conversion": ("100 * buyers / dau", "formula_rate"),
    "two_rates": ("purchases / views + buyers / dau", "formula_rate"),
    "browsers": ("dau - buyers", "formula_mean"),
    "potential": ("order_value * views", "formula_total"),
    "nested": ("dau * conversion / 100 * per_buyer - 5", "formula_mean"),
}
SHOP = f"""
[activity]
file = "events.parquet"
event = "event"
by = {BY}
[metrics.views]
event = "view"
[metrics.purchases]
event = "buy"
[metrics.revenue]
event = "buy"
value = "amount"
unit = "currency"
[metrics.buyers]
event = "buy"
distinct = "user_id"
""" + "".join(f'[metrics.{name}]\nformula = "{text}"\n' for name, (text, _) in FORMULAS.items())
FILES = """
[metrics.sales]
file = "sales.csv"
by = ["country", "shop"]
[metrics.spend]
file = "spend.csv"
by = ["country"]
[metrics.roas]
formula = "sales / spend"
[metrics.profit]
formula = "sales - spend"
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder, log = tmp_path_factory.mktemp("shop"), shop_log(users=150)
    log.to_parquet(folder / "events.parquet")
    targets = "".join(
        f'[[targets]]\nmetric = "{n}"\nvalue = 9\nsince = 2024-05-01\nby = 2024-05-31\n' for n in FORMULAS
    )
    return write_project(folder, SHOP + targets, weekly='period = "week"'), EventTally(log, BY)


def dataset_of(project, metrics=None):
    return project_dataset(project, read_snapshot(project, END, metrics=metrics))


def by_hand(tally, grain, cells):
    def over(a, b):
        return a / np.where(b == 0, np.nan, b)

    def bought(row):
        return row.event == "buy"

    counts = [tally.total(lambda row: row.event == "view", grain), tally.total(bought, grain)]
    counts += [tally.total(bought, grain, "amount"), tally.distinct(bought, grain, "user_id")]
    counts.append(tally.distinct(lambda row: True, grain, "user_id"))
    views, purchases, revenue, buyers, dau = (np.array([count[cell] for cell in cells], float) for count in counts)
    return {
        "order_value": over(revenue, purchases),
        "net": revenue * 0.8 - 2 * purchases,
        "not_bought": 1 - over(purchases, views),
        "per_buyer": over(revenue, buyers),
        "conversion": over(100 * buyers, dau),
        "two_rates": over(purchases, views) + over(buyers, dau),
        "browsers": dau - buyers,
        "potential": over(revenue, purchases) * views,
        "nested": np.where(buyers == 0, np.nan, revenue - 5),
    }


@pytest.mark.parametrize("grain", ["day", "week", "month"])
def test_inputs_are_rolled_up_first_for_every_segment_and_period(shop, grain):
    project, tally = shop
    metrics = dataset_of(project, list(FORMULAS)).metrics
    for part in ("total", "segments", "leaves"):
        like = getattr(roll_up(metrics["net"], grain), part)
        expected = by_hand(tally, grain, [(segment, day) for segment in like.segments for day in like.dates])
        for name, (_, kind) in FORMULAS.items():
            assert metrics[name].metric.kind == kind
            found = getattr(roll_up(metrics[name], grain), part).select(like.segments)
            assert_allclose(found.values.ravel(), expected[name], atol=1e-8, err_msg=name)


def test_a_weekly_report_judges_the_weeks_own_value(shop, tmp_path):
    project, tally = shop
    options = ["--config", project.config.file, "--out", tmp_path, "--as-of", "2024-05-05", "--no-send"]
    assert daybreak("run", "weekly", *options).code == 0

    brief = json.loads(next(tmp_path.glob("*.json")).read_text())
    readings = {reading["metric"]: reading for reading in brief["readings"]}
    for name, (value,) in by_hand(tally, "week", [((), pd.Timestamp("2024-04-29"))]).items():
        assert readings[name]["actual"] == pytest.approx(value), name
        assert readings[name]["band"]["lo_95"] < value < readings[name]["band"]["hi_95"], name
    assert [brief["metrics"][name]["unit"] for name in ("per_buyer", "conversion")] == ["currency", "number"]
    assert len(brief["targets"]) == len(FORMULAS)
    assert not [target["note"] for target in brief["targets"] if target["note"]]


@pytest.mark.parametrize("name", ["order_value", "per_buyer", "two_rates", "browsers", "potential"])
def test_a_formula_is_forecast_and_explained(shop, name):
    options = {"config": shop[0].config.file, "as_of": "2024-05-08"}
    actual = api.show(name, start="2024-05-08", **options)["value"].item()

    assert api.forecast(name, horizon=3, grain="week", **options)["forecast"].notna().all()
    assert api.explain(name, **options).actual == pytest.approx(actual)


def write_files(folder, spend_until="2024-05-11", lacking=()):
    days = pd.date_range("2024-03-04", "2024-05-11")
    sales = [(day, country, shop, 30) for day in days for country in ("US", "DE") for shop in "ab"]
    spend = [(day, c, 20) for day in days[days <= spend_until] if day not in lacking for c in ("US", "FR")]
    pd.DataFrame(sales, columns=["date", "country", "shop", "value"]).to_csv(folder / "sales.csv", index=False)
    pd.DataFrame(spend, columns=["date", "country", "value"]).to_csv(folder / "spend.csv", index=False)
    return write_project(folder, FILES)


def test_show_gives_a_formula_of_two_sources_by_the_dimensions_that_they_share(tmp_path):
    config = write_files(tmp_path).config.file
    options = ["--from", "2024-03-05", "--to", "2024-03-11", "--grain", "week", "--by", "country", "--format", "csv"]

    shown = {name: daybreak("show", name, "--config", config, *options).out for name in ("roas", "profit")}

    assert shown["roas"].splitlines() == ["date,value,country", "2024-03-11,,DE", "2024-03-11,0,FR", "2024-03-11,3,US"]
    assert pd.read_csv(io.StringIO(shown["profit"]))["value"].tolist() == [420, -140, 280]
    assert "not segmented by 'shop'" in daybreak("show", "roas", "--config", config, "--by", "shop").err
    assert "run from 2024-03-04" in daybreak("show", "roas", "--config", config, "--to", "2020-01-01").err


def test_a_late_missing_or_failed_input_makes_the_formula_so(tmp_path):
    project = write_files(tmp_path, "2024-05-09", [pd.Timestamp("2024-04-17")])
    dataset = dataset_of(project, ["roas"])

    assert dataset.late["roas"].through == datetime(2024, 5, 9)
    assert np.isnan(dataset.metrics["roas"].total.series()["2024-04-17"])
    assert roll_up(dataset.metrics["roas"], "week").total.series()["2024-04-15"] == 3

    (tmp_path / "spend.csv").unlink()
    assert dataset_of(project, ["roas"]).faults["roas"].startswith("roas needs spend.")


def test_random_formulas_equal_exact_arithmetic():
    generator, values = random.Random(0), {"a": Fraction(3), "b": Fraction(-7), "in": Fraction(5, 2)}

    def formula(depth):
        """Its text with no more brackets than it needs, its value, and how tightly it binds."""
        if not depth or generator.random() < 0.2:
            text = generator.choice([*values, "2", "0.5", "-a"])
            return text, (values | {"-a": -values["a"]}).get(text) or Fraction(text), 2
        sign, (left, x, tight), (right, y, other) = generator.choice("+-*/"), formula(depth - 1), formula(depth - 1)
        level = int(sign in "*/")
        text = f"{f'({left})' if tight < level else left} {sign} {f'({right})' if other <= level else right}"
        if x is None or y is None or (sign == "/" and not y):
            return text, None, level
        return text, x / y if sign == "/" else {"+": x + y, "-": x - y, "*": x * y}[sign], level

    floats = {name: float(value) for name, value in values.items()}
    for text, value, _ in (formula(3) for _ in range(500)):
        if set(text) & set("abi"):
            assert evaluate(parse(text), floats) == pytest.approx(np.nan if value is None else value, nan_ok=True)
            if value is not None and (fraction := as_fraction(parse(text), ())):
                top, bottom = (sum(w * (1 if t == CONSTANT else floats[t[0]]) for t, w in s.items()) for s in fraction)
                assert top / bottom == pytest.approx(value), text
