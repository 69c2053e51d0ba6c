from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from daybreak.alerting.feedback import list_incidents
from daybreak.dataset.snapshot import read_snapshot
from tests.support.projects import write_project
from tests.support.watching import Mornings, day, quiet, rows, watch

STRICT = "[alerts]\nsensitivity = 0.2"


def watch_log(tmp_path, is_kept, open_hours=24):
    """Watch day 49 of a log with 600 events a day."""
    random = np.random.default_rng(0)
    count = 600 * 51
    offsets = random.integers(0, 51, count) * 86_400 + random.integers(0, open_hours * 3600, count)
    log = pd.DataFrame({"user_id": random.integers(0, 5000, count), "ts": day(0) + pd.to_timedelta(offsets, "s")})
    log[is_kept(log["ts"])].to_parquet(tmp_path / "events.parquet")
    project = write_project(tmp_path, "[activity]\nfile = 'events.parquet'")
    return watch(project, read_snapshot(project, day(50), keep=False), live=False)


def test_events_that_stop_at_two_are_late_and_open_no_incident(tmp_path):
    watched = watch_log(tmp_path, lambda ts: ts < day(49) + timedelta(hours=14))
    late = watched.dataset.late["dau"]
    assert (late.reason, late.due, late.through, late.last_event.hour) == ("stopped", day(49), day(48), 13)
    assert watched.metrics["dau"].series.panel.dates[-1] == day(48)
    assert watched.metrics["retention_d7"].series.panel.dates[-1] == day(41)
    assert not [incident for incident in watched.incidents if incident.opened >= day(49)]


def test_a_gap_with_events_after_it_is_an_outage(tmp_path):
    watched = watch_log(tmp_path, lambda ts: ~ts.between(day(49) + timedelta(hours=10), day(50)))
    assert (watched.dataset.late, watched.metrics["dau"].assessment().status) == ({}, "alert")


def test_a_shop_that_always_closes_at_two_is_not_late(tmp_path):
    assert watch_log(tmp_path, lambda ts: ts < day(50), open_hours=14).dataset.late == {}


def test_a_stale_metric_holds_back_no_other_and_is_judged_when_it_arrives(tmp_path):
    values = quiet()
    values[120] /= 2
    mornings = Mornings(tmp_path, {"sales": rows(values), "tips": rows(values)[:120]}, extra=STRICT)
    mornings.watch(119)
    watched = mornings.watch(120)
    assert {name: (late.reason, late.through) for name, late in watched.dataset.late.items()} == {
        "tips": ("stale", day(119))
    }
    assert [change.metric for change in watched.changes] == ["sales"]
    mornings.tables["tips"] = rows(values)
    assert [change.metric for change in mornings.watch(120).changes] == ["tips"]


def test_a_day_is_not_judged_until_the_warehouse_is_ready(tmp_path):
    values = quiet()
    values[120] /= 2
    watched = Mornings(tmp_path, {"sales": rows(values)}, extra=STRICT).watch(120, ready=False)
    assert (watched.dataset.late["sales"].reason, watched.incidents) == ("not_ready", ())


def test_a_lagging_metric_is_judged_at_its_own_newest_date(tmp_path):
    watched = Mornings(tmp_path, {"sales": rows(quiet())[:118]}, settings="lag_days = 3").watch(120)
    assert (watched.dataset.late, watched.metrics["sales"].assessment().reading.date) == ({}, day(117))


def test_the_usual_shortfall_is_learnt_and_allowed_for_but_hides_no_outage(tmp_path):
    values, mornings = quiet(), Mornings(tmp_path, {"sales": rows(quiet())}, extra=STRICT)

    def first_read(number, share):
        mornings.tables["sales"] = rows(np.append(values[:number], values[number] * share))
        return mornings.watch(number)

    assert not first_read(110, 0.85).metrics["sales"].assessment().provisional
    for number in range(111, 118):
        first_read(number, 0.85)
    watched = first_read(118, 0.85)
    verdict = watched.metrics["sales"].assessment()
    assert (verdict.status, watched.changes) == ("normal", ())
    assert (verdict.shortfall, verdict.reading.value) == pytest.approx((0.15, values[118] * 0.85))
    assert [change.kind for change in first_read(119, 0.5).changes] == ["opened"]


def restated(tmp_path, first, then):
    """Day 120 reads as one multiple of its true value, and two days on as another."""
    mornings = Mornings(tmp_path, {"sales": rows(quiet())}, extra=STRICT)
    mornings.watch(119)
    mornings.tables["sales"].loc[120, "value"] = quiet()[120] * first
    mornings.watch(120)
    mornings.tables["sales"].loc[120, "value"] = quiet()[120] * then
    return mornings, mornings.watch(122).changes


def test_a_drop_that_is_restated_away_is_corrected_once_and_never_recovers(tmp_path):
    mornings, (change,) = restated(tmp_path, 0.5, 1)
    assert (change.kind, change.date, change.incident.state) == ("corrected", day(120), "corrected")
    assert (change.correction.before.status, change.correction.after.status) == ("alert", "normal")
    assert (mornings.told([122, 123]), list_incidents(mornings.project)) == ([], ())


def test_a_normal_day_restated_into_an_outage_is_corrected_and_opens_its_incident(tmp_path):
    mornings, changes = restated(tmp_path, 1, 0.5)
    assert [change.kind for change in changes] == ["corrected", "opened", "recovered"]
    assert mornings.told([123]) == []


@pytest.mark.parametrize(("first", "then", "kinds"), [(1, 1.005, []), (0.5, 0.6, ["recovered"])])
def test_a_restatement_that_leaves_the_verdict_sends_no_correction(tmp_path, first, then, kinds):
    assert [change.kind for change in restated(tmp_path, first, then)[1]] == kinds
