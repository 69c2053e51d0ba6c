from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, timedelta

import numpy as np
import pytest
from sqlalchemy import func, select

from daybreak.alerting.feedback import list_incidents
from daybreak.analyses.detect import detect
from daybreak.anomalies.incident import by_message
from daybreak.catalog.metrics import metrics_of
from daybreak.core.observed import Snapshot
from daybreak.core.segment import TOTAL, Segment
from daybreak.reporting.news import changes_after, opening_changes
from daybreak.state.database import metadata
from daybreak.state.incidents import editing, prune_incidents
from daybreak.warehouse.tidy import observe
from tests.support.watching import Mornings, by_country, day, quiet, rows, watch

FRANCE = Segment.of({"country": "FR"})
STRICT = "[alerts]\nsensitivity = 0.2"


def sales(tmp_path, *changes, **options):
    """Quiet sales, multiplied by each (days, factor)."""
    values = quiet()
    for days, factor in changes:
        values[days] *= factor
    return Mornings(tmp_path, {"sales": rows(values)}, **{"extra": STRICT} | options)


def countries(**changes):
    values = {name: quiet(level=level, seed=level) for name, level in {"US": 9000, "DE": 5000, "FR": 200}.items()}
    for name, (days, factor) in changes.items():
        values[name][days] *= factor
    return by_country(**values)


def test_an_outage_opens_once_and_its_end_is_a_recovery_and_no_spike(tmp_path):
    mornings = sales(tmp_path, (np.s_[120:128], 0.6))
    assert mornings.told(range(119, 140)) == [("opened", 120), ("recovered", 128)]
    (incident,) = list_incidents(mornings.project, since=day(0))
    assert [reading.change for reading in incident.readings] == pytest.approx([-0.4] * 8 + [0], abs=0.06)
    assert mornings.watch(139).metrics["sales"].assessment(date=day(128)).status == "normal"


def test_a_lasting_outage_never_recovers_and_closes_saying_how_low_it_still_is(tmp_path):
    mornings = sales(tmp_path, (np.s_[120:], 0.7))
    assert mornings.told([119, 120, 127, 133, 134, 159]) == [("opened", 120), ("expired", 134)]
    assert list_incidents(mornings.project, since=day(0))[0].latest.change == pytest.approx(-0.3, abs=0.05)


def test_an_incident_escalates_only_when_much_worse(tmp_path):
    mornings = sales(tmp_path, (120, 0.8), (121, 0.75), (122, 0.3), (123, 0.28))
    assert mornings.told(range(119, 126)) == [("opened", 120), ("escalated", 122), ("recovered", 124)]


def test_a_welcome_shift_soon_becomes_the_new_normal(tmp_path):
    mornings = sales(tmp_path, (np.s_[120:], 1.5))
    assert mornings.told([119, 120, 159]) == [("opened", 120), ("accepted", 123)]
    assert not list_incidents(mornings.project, since=day(0))[0].harmful


def test_a_run_after_the_weekend_reports_saturdays_outage(tmp_path):
    mornings = sales(tmp_path, (124, 0.3))
    assert day(124).strftime("%A") == "Saturday"
    assert mornings.told([122, 125]) == [("opened", 124), ("recovered", 125)]


def test_a_first_run_announces_only_what_is_still_open(tmp_path):
    mornings = sales(tmp_path, (100, 0.5), (np.s_[119:125], 0.5))
    watched = mornings.watch(121)
    assert [(change.kind, change.incident.opened) for change in watched.changes] == [("opened", day(119))]
    assert [i.opened for i in watched.incidents] == [day(100), day(119)]
    assert opening_changes(mornings.project, ["sales"]) == list(watched.changes)


def test_watching_a_day_again_logs_nothing_and_the_log_keeps_the_first_time(tmp_path):
    mornings = sales(tmp_path, (120, 0.5))
    mornings.watch(119)
    first, again = mornings.watch(120), mornings.watch(120)
    assert (len(first.changes), again.changes, again.incidents) == (1, (), first.incidents)
    assert changes_after(mornings.project, 0, ["sales"]) == list(first.changes)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_replicas_that_watch_at_once_log_each_change_once(tmp_path, request, database):
    state = f"\n[state]\nurl = '{request.getfixturevalue('postgres_url')}'" if database == "postgres" else ""
    mornings = sales(tmp_path, (120, 0.5), extra=STRICT + state)
    mornings.watch(119)
    observed = observe(mornings.tables["sales"][:122], metrics_of(mornings.project.settings)["sales"])
    snapshot = Snapshot(day(122), day(122).replace(tzinfo=UTC), {"sales": observed})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: watch(mornings.project, snapshot, live=True), range(4)))
    logged = changes_after(mornings.project, 0, ["sales"])
    assert [(change.id, change.kind) for change in logged] == [(1, "opened"), (2, "recovered")]


def test_a_preview_shows_the_incident_and_writes_nothing(tmp_path):
    mornings = sales(tmp_path, (120, 0.5))
    watched = mornings.watch(120, live=False)
    assert [incident.state for incident in watched.incidents] == ["open"]
    assert watched.metrics["sales"].assessment().status == "alert"
    with mornings.project.state.connect() as connection:
        for name in ("incidents", "changes", "verdicts"):
            assert connection.scalar(select(func.count()).select_from(metadata.tables[name])) == 0


def test_a_backdated_run_shows_incidents_as_they_stood_and_changes_none(tmp_path):
    mornings = sales(tmp_path, (np.s_[120:123], 0.5))
    mornings.told([119, 130])
    (stored,) = list_incidents(mornings.project, since=day(0))
    (then,) = mornings.watch(121).incidents
    assert (then.id, then.state, stored.state) == (stored.id, "open", "recovered")
    assert list_incidents(mornings.project, since=day(0)) == (stored,)
    assert len(changes_after(mornings.project, 0, ["sales"])) == 2


def test_a_changed_definition_starts_a_new_series(tmp_path):
    before = sales(tmp_path, (np.s_[120:125], 0.5))
    before.told([119, 120])
    after = Mornings(tmp_path, {"sales": rows(quiet(level=70))}, settings="value = 'net'", extra=STRICT)
    watched = after.watch(121)
    assert (watched.changes, watched.incidents, list_incidents(after.project)) == ((), (), ())


def test_too_little_history_in_one_metric_holds_back_no_other(tmp_path):
    values = quiet()
    values[120] /= 2
    watched = Mornings(tmp_path, {"sales": rows(values), "tips": rows(quiet())[118:]}, extra=STRICT).watch(120)
    assert [watched.metrics[name].assessment().status for name in ("sales", "tips")] == ["alert", "unjudged"]


def test_a_value_outside_its_band_is_unusual_but_no_alert(tmp_path):
    watched = sales(tmp_path, (120, 0.85), settings="min_change = 0.3").watch(120)
    assert (watched.metrics["sales"].assessment().status, watched.incidents) == ("unusual", ())


def test_a_metric_with_alerts_off_opens_nothing(tmp_path):
    assert sales(tmp_path, (120, 0.1), settings="alerts = false").told([119, 120]) == []


def test_a_small_segment_alerts_while_the_total_hides_it(tmp_path):
    watched = Mornings(tmp_path, {"sales": countries(FR=(120, 0.3))}, extra=STRICT).watch(120)
    assert [incident.segment for incident in watched.incidents] == [FRANCE]
    assert watched.metrics["sales"].assessment(TOTAL).status != "alert"


def test_a_total_does_not_get_used_to_its_segments_incident(tmp_path):
    steady = quiet(level=2500, seed=5)
    steady[120:] *= 0.2
    table = by_country(US=quiet(noise=0.09), FR=steady)
    watched = Mornings(tmp_path, {"sales": table}, extra=STRICT).watch(132)
    assert [incident.segment for incident in watched.incidents] == [FRANCE]
    total = watched.metrics["sales"]
    assert total.assessment().reading.expected == pytest.approx(total.scores.replay.paths[0, 120, 12])
    assert total.assessment().reading.expected > 1.05 * total.scores.replay.past.expected[0, -1]


def test_a_large_segments_outage_is_one_incident_on_the_total_that_names_it(tmp_path):
    (incident,) = Mornings(tmp_path, {"sales": countries(US=(120, 0.3))}, extra=STRICT).watch(120).incidents
    assert incident.segment == TOTAL
    assert [dict(cause.segment) for cause in incident.explanation.causes] == [{"country": "US"}]
    assert incident.explanation.gap == pytest.approx(incident.latest.gap)


def test_an_open_incident_in_a_small_segment_hides_no_larger_one(tmp_path):
    table = countries(FR=(np.s_[120:130], 0.3), US=(np.s_[124:130], 0.5))
    mornings = Mornings(tmp_path, {"sales": table}, extra=STRICT)
    assert mornings.told([119, 120, 124, 127]) == [("opened", 120), ("opened", 124)]


def test_metrics_share_a_message_only_when_they_share_a_cause(tmp_path):
    tables = {"sales": countries(US=(120, 0.3)), "orders": countries(US=(120, 0.4)), "tips": countries(DE=(120, 0.2))}
    messages = by_message(Mornings(tmp_path, tables, extra=STRICT).watch(120).changes)
    assert [[change.metric for change in message] for message in messages] == [["sales", "orders"], ["tips"]]


def test_a_report_on_a_segment_hears_only_of_that_segment(tmp_path):
    tables = {"sales": countries(US=(120, 0.3), FR=(123, 0.3))}
    mornings = Mornings(tmp_path, tables, extra=STRICT, france="segment = {country = 'FR'}")
    mornings.told([119, 123])
    heard = changes_after(mornings.project, 0, ["sales"], FRANCE)
    assert [(change.kind, change.date, change.incident.segment) for change in heard] == [("opened", day(123), FRANCE)]


def test_detect_replays_what_the_bot_saw_each_morning(tmp_path):
    table = countries(US=(np.s_[110:114], 0.5), FR=(np.s_[122:], 0.4))
    mornings = Mornings(tmp_path, {"sales": table}, extra=STRICT)
    mornings.told(range(105, 130, 2))
    table.to_csv(tmp_path / "sales.csv", index=False)
    replayed = detect("sales", config=tmp_path / "config.toml", as_of=day(129).date()).query("alert")
    seen = {(i.id, date) for i in list_incidents(mornings.project, since=day(0)) for date in i.abnormal}
    assert len({name for name, _ in seen}) == 2
    assert set(zip(replayed["incident"], replayed["date"], strict=True)) == seen


def test_pruning_keeps_open_incidents_and_never_reuses_a_change_id(tmp_path):
    mornings = sales(tmp_path, (110, 0.5), (np.s_[120:125], 0.5))
    mornings.told([109, 120])
    with editing(mornings.project.state) as connection:
        prune_incidents(connection, day(120) + timedelta(days=2))
    mornings.watch(125)
    assert [(c.id, c.kind) for c in changes_after(mornings.project, 0, ["sales"])] == [(3, "opened"), (4, "recovered")]
