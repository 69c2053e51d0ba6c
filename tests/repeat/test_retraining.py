import pandas as pd
import pytest

from daybreak.analyses.repeat.scheduled import retrain
from daybreak.core.segment import Segment
from daybreak.state.repeat import repeat_summary
from tests.support.buyers import came_back, day, simulate_market
from tests.support.projects import daybreak, write_project

CONFIG = """
[activity]
file = "log.parquet"
by = ["country"]

[repeat]
file = "log.parquet"
by = ["country"]
window_days = 45
new_days = 30
"""
GERMANY = Segment.of({"country": "DE"})


def test_reports_get_aggregates_and_later_how_the_scores_turned_out(tmp_path):
    log = simulate_market()[0][["user_id", "ts", "merchant", "action", "country"]]
    log.to_parquet(tmp_path / "log.parquet")
    project = write_project(tmp_path, CONFIG, german='period = "week"\nsegment = { country = "DE" }')
    assert repeat_summary(project.settings.output, day(150)) is None

    first = retrain(project, day(150))
    scores, summary = pd.read_parquet(first / "scores.parquet"), repeat_summary(project.settings.output, day(156))
    assert repeat_summary(project.settings.output, day(149)) is None
    assert (summary.buyers, summary.expected_rate) == (len(scores), pytest.approx(scores["probability"].mean()))
    assert {str(group.segment) for group in summary.groups[:2]} == {"merchant=m0", "merchant=m1"}
    assert [outcome.backtest for outcome in summary.outcomes] == [True]
    german = repeat_summary(project.settings.output, day(156), GERMANY)
    assert german.buyers == (scores["country"] == "DE").sum()
    assert {group.segment.dimensions for group in german.groups} == {("merchant",)}

    for _ in range(2):  # a retry must not lose the outcome, whose scores are gone by then
        assert daybreak("repeat", "--store", "--config", project.config.file, "--as-of", day(195)).code == 0
    (outcome,) = repeat_summary(project.settings.output, day(195)).outcomes
    actual = came_back(log, scores, day(150), 45)
    assert (outcome.as_of, outcome.backtest, outcome.buyers) == (day(150), False, len(scores))
    assert outcome.actual_rate == pytest.approx(actual.mean())
    (outcome,) = repeat_summary(project.settings.output, day(195), GERMANY).outcomes
    assert outcome.actual_rate == pytest.approx(actual[scores["country"] == "DE"].mean())
    assert not (first / "scores.parquet").exists()
