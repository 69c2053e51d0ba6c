import io
import json

import pandas as pd
import pytest

from daybreak.analyses import detect as pipeline
from tests.support.projects import daybreak
from tests.support.watching import by_country, day, quiet, rows


@pytest.fixture
def file(tmp_path):
    hit = quiet(seed=2)
    hit[120] /= 2
    by_country(US=hit, DE=quiet(days=140), FR=quiet(days=3)).to_csv(tmp_path / "sales.csv", index=False)
    return tmp_path / "sales.csv"


def test_csv_has_a_verdict_for_every_input_row(file):
    result = daybreak("detect", file, "--by", "country", "--sensitivity", 0.2, "--format", "csv")
    table = pd.read_csv(io.StringIO(result.out), parse_dates=["date"])
    assert list(table)[:7] == ["country", "date", "value", "expected", "lo_95", "hi_95", "alert"]
    assert len(table) == len(pd.read_csv(file))
    assert table.loc[table["alert"], ["country", "date"]].to_numpy().tolist() == [["US", day(120)]]
    assert result.err == "1 incident in 3 series.\n"


def test_the_table_lists_only_the_alerts(file):
    _, line = daybreak("detect", file, "--by", "country", "--sensitivity", 0.2).out.splitlines()
    assert line.split()[:2] == ["US", f"{day(120):%Y-%m-%d}"]


def test_with_a_total_an_outage_is_one_incident_on_the_total_and_its_segment(tmp_path):
    hit = quiet(seed=2)
    hit[120] /= 2
    by_country(US=hit, DE=quiet()).to_csv(tmp_path / "sales.csv", index=False)
    result = daybreak("detect", tmp_path / "sales.csv", "--by", "country", "--total", "--format", "json")
    found = [row for row in json.loads(result.out) if row["alert"] and row["date"] == f"{day(120):%Y-%m-%d}"]
    assert [row["country"] for row in found] == ["(total)", "US"]
    assert found[0]["incident"] == found[1]["incident"]


def test_a_total_is_told_from_a_null_value():
    table = pd.concat(
        rows(quiet(seed=seed)).assign(country=country, platform=platform)
        for seed, (country, platform) in enumerate([("US", "web"), ("US", "ios"), (None, "web")])
    )
    found = pipeline.detect(table, by="country,platform", total=True).fillna({"country": "null"})
    sums = found.groupby(["country", "platform"])["value"].sum()

    assert sums["(total)", "(total)"] == pytest.approx(table["value"].sum())
    assert sums["(total)", "web"] == pytest.approx(table.query("platform == 'web'")["value"].sum())
    assert sums["null", "(total)"] == pytest.approx(table[table["country"].isna()]["value"].sum())


def test_batches_do_not_change_the_verdicts(monkeypatch):
    table = by_country(**{f"c{seed}": quiet(seed=seed) for seed in range(5)})
    whole = pipeline.detect(table, by="country", sensitivity=20)
    monkeypatch.setattr(pipeline, "VALUES_PER_BATCH", 320)
    assert whole["alert"].any()
    pd.testing.assert_frame_equal(pipeline.detect(table, by="country", sensitivity=20), whole)


def test_the_plot_counts_the_incidents(file, tmp_path):
    daybreak("detect", file, "--by", "country", "--sensitivity", 0.2, "--plot", tmp_path / "alerts.svg")
    drawing = (tmp_path / "alerts.svg").read_text()
    assert "country=US: 1 incident" in drawing and "country=DE: 0 incidents" in drawing


@pytest.mark.parametrize(
    ("days", "options", "message"),
    [
        (10, [], "too little history"),
        (60, ["--sensitivity", 0], "above 0"),
        (60, ["--sensitivity", "nan"], "above 0"),
        (60, ["--min-change", 5], "0.05 is 5%"),
    ],
)
def test_bad_input_is_refused_before_any_output(tmp_path, days, options, message):
    rows(quiet(days)).to_csv(tmp_path / "sales.csv", index=False)
    result = daybreak("detect", tmp_path / "sales.csv", "--format", "csv", *options)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
