from datetime import timedelta

import numpy as np
import pytest

from daybreak.alerting.feedback import active_mutes, mark, mute, note, unmute
from daybreak.core.errors import InputError
from daybreak.reporting.news import changes_after
from tests.support.watching import Mornings, day, quiet, rows


def outage(tmp_path, days, factor=0.6):
    values = quiet()
    values[days] *= factor
    mornings = Mornings(tmp_path, {"sales": rows(values)}, extra="[alerts]\nsensitivity = 0.2")
    mornings.watch(119)
    return mornings


def logged(mornings):
    return [change.kind for change in changes_after(mornings.project, 0, ["sales"])]


def test_a_shift_marked_expected_closes_and_does_not_open_again(tmp_path):
    mornings = outage(tmp_path, np.s_[120:])
    (incident,) = mornings.watch(120).incidents
    (marked,) = mark(mornings.project, incident.id, "expected", by="U1")
    mark(mornings.project, incident.id, "expected", by="U1")
    assert (marked.state, marked.mark.by) == ("accepted", "U1")
    assert mornings.told([121, 122, 125, 159]) == []
    assert logged(mornings) == ["opened", "accepted"]


def test_a_further_drop_after_an_accepted_one_alerts(tmp_path):
    mornings = outage(tmp_path, np.s_[120:])
    mark(mornings.project, mornings.watch(120).incidents[0].id, "expected", by="U1")
    mornings.tables["sales"].loc[124, "value"] /= 2
    assert mornings.told([124]) == [("opened", 124)]


def test_accepting_one_bad_day_does_not_excuse_the_next_one(tmp_path):
    mornings = outage(tmp_path, [120, 124])
    mark(mornings.project, mornings.watch(120).incidents[0].id, "expected", by="U1")
    assert mornings.told([124]) == [("opened", 124)]


def test_an_outage_marked_real_stays_out_of_the_outlook(tmp_path):
    mornings = outage(tmp_path, np.s_[120:])
    unmarked = mornings.watch(131)
    mark(mornings.project, unmarked.incidents[0].id, "real", by="U1")
    marked = mornings.watch(131)
    before, after = (watched.metrics["sales"].series.forecast(2).expected[0, 1] for watched in (unmarked, marked))
    assert before < 8_000
    assert after == pytest.approx(10_000, rel=0.05)
    assert marked.incidents[0].state == "open"


def test_an_incident_within_a_mute_is_shown_but_never_announced(tmp_path):
    mornings = outage(tmp_path, 120)
    with mornings.after(119):
        mute(mornings.project, "sales", timedelta(days=1.5), by="U1")
    watched = mornings.watch(120)
    assert (watched.changes, watched.is_muted(watched.incidents[0]), watched.ledger.mutes[0].by) == ((), True, "U1")
    assert mornings.watch(121).ledger.mutes == ()
    assert logged(mornings) == []


def test_an_incident_that_outlasts_its_mute_is_announced_then(tmp_path):
    mornings = outage(tmp_path, np.s_[120:126])
    with mornings.after(119):
        mute(mornings.project, "sales", timedelta(days=2.5), by="U1")
    assert mornings.told(range(120, 127)) == [("opened", 122), ("recovered", 126)]


def test_a_mute_holds_back_an_announced_incidents_changes_until_it_is_lifted(tmp_path):
    mornings = outage(tmp_path, 120)
    mornings.watch(120)
    mute(mornings.project, "sales", timedelta(days=7), by="U1")
    assert logged(mornings) == []
    unmute(mornings.project, "sales", by="U2")
    assert (active_mutes(mornings.project), logged(mornings)) == ((), ["opened"])


def test_a_noted_event_opens_no_incident(tmp_path):
    mornings = outage(tmp_path, np.s_[121:126], 0.3)
    event = note(mornings.project, "Refit", day(121).date(), day(125).date(), by="U1").event
    assert mornings.watch(119).dataset.calendar.events == (event,)
    assert mornings.told([121, 123, 126, 140]) == []


def test_noting_an_event_closes_the_incident_that_it_caused(tmp_path):
    mornings = outage(tmp_path, np.s_[120:123])
    mornings.watch(120)
    note(mornings.project, "Refit", day(120).date(), day(122).date(), by="U1")
    mornings.watch(130)
    assert logged(mornings) == ["opened", "accepted"]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda project: mute(project, "sale", timedelta(days=1), by="U1"), "Did you mean 'sales'"),
        (lambda project: mute(project, "sales", timedelta(days=9999), by="U1"), "up to 90 days"),
        (lambda project: unmute(project, "sales", by="U1"), "not muted"),
        (lambda project: mark(project, "abc", "real", by="U1"), "no incident 'abc'"),
        (lambda project: note(project, " ", day(1).date(), by="U1"), "needs a name"),
        (lambda project: note(project, "Sale", day(2).date(), day(1).date(), by="U1"), "on or after its first"),
    ],
)
def test_a_bad_request_names_its_cause(tmp_path, act, message):
    with pytest.raises(InputError, match=message):
        act(Mornings(tmp_path, {"sales": rows(quiet())}).project)
