from datetime import UTC, date, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

from daybreak.core.errors import DaybreakError
from daybreak.jobs.due import jobs_of, next_runs, overdue, run_due
from daybreak.jobs.resend import resend
from daybreak.jobs.run import run_report
from daybreak.jobs.schedule import Schedule, periods_due
from daybreak.jobs.status import status
from daybreak.reporting.request import ReportOutput
from daybreak.service.health import beat, health_reply
from tests.support.projects import write_project
from tests.support.shops import DAY, METRIC, morning_after, open_shop
from tests.support.slack import CHANNEL
from tests.support.slack_limits import words


class Recorder:
    """Stands in for the worker, since these tests are about which work is asked for."""

    def __init__(self, error=None):
        self.requests, self.error = [], error

    def call(self, seconds, function, project, *order):
        self.requests += order or [function.__name__]
        if self.error:
            raise self.error
        return ReportOutput()


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def days_of(cron, count):
    return [time.date() for time in islice(Schedule(cron, "UTC", "day").times_after(utc(2027, 1, 4)), count)]


def poll(project, worker, moment):
    with time_machine.travel(moment):
        for job in jobs_of(project):
            run_due(job, worker)


@pytest.fixture
def shop(tmp_path):
    project = open_shop(tmp_path, daily='schedule = "0 8 * * *"')
    poll(project, None, morning_after(DAY, hour=7))
    return project


@pytest.mark.parametrize(
    ("weekdays", "names"),
    [("0", "Sun Sun"), ("7", "Sun Sun"), ("1-5", "Mon Tue Wed Thu Fri Mon"), ("*/2", "Tue Thu Sat Sun")],
)
def test_weekdays_mean_what_they_do_in_cron(weekdays, names):
    assert [f"{day:%a}" for day in days_of(f"0 8 * * {weekdays}", len(names.split()))] == names.split()


def test_a_day_of_the_month_or_a_weekday_is_enough():
    assert days_of("0 9 13 * fri", 3) == [date(2027, 1, 8), date(2027, 1, 13), date(2027, 1, 15)]


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin", "Australia/Lord_Howe"])
@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *", "0 8 * * *"])
def test_a_schedule_fires_once_on_every_day_of_a_year_with_both_clock_changes(zone, cron):
    start = datetime(2027, 1, 1, tzinfo=ZoneInfo(zone))
    time, days = start, []
    for _ in range(365):
        time = next(Schedule(cron, zone, "day").times_after(time))
        days.append(time.astimezone(ZoneInfo(zone)).date())
    assert days == [start.date() + timedelta(days=n) for n in range(365)]


@given(st.integers(0, 240))
def test_a_restart_within_the_repeated_hour_does_not_fire_again(minutes):
    fired = utc(2027, 11, 7, 5, 30)
    times = Schedule("30 1 * * *", "America/New_York", "day").times_after(fired + timedelta(minutes=minutes))
    assert next(times) == utc(2027, 11, 8, 6, 30)


def test_a_reports_own_zone_moves_its_schedule_and_not_its_days(tmp_path):
    config = f'timezone = "America/New_York"\n{METRIC}'
    project = write_project(tmp_path, config, tokyo='schedule = "0 8 * * *"\ntimezone = "Asia/Tokyo"')
    ((period, due_at),) = periods_due(project, jobs_of(project)[0].schedule, utc(2027, 1, 5), utc(2027, 1, 6)).items()
    assert (period.key, due_at) == ("2027-01-04", utc(2027, 1, 5, 23))
    with time_machine.travel(utc(2027, 1, 5)):
        assert f"{next_runs(project)['tokyo'][0]:%d %H:%M %Z}" == "06 08:00 JST"


def test_a_new_install_owes_nothing_from_before_it_started(tmp_path):
    project, worker = open_shop(tmp_path, daily='schedule = "0 8 * * *"'), Recorder()
    for hour in (9, 10):
        poll(project, worker, morning_after(DAY, hour))
    assert not worker.requests


def test_a_period_runs_once_however_often_the_schedule_fires(tmp_path):
    project, worker = open_shop(tmp_path, daily='schedule = "0 8-20 * * *"'), Recorder()
    for hour in (7, 8, 8, 9, 10):
        poll(project, worker, morning_after(DAY, hour))
    assert [(order.period.first_day, order.late) for order in worker.requests] == [(DAY, False)]


def test_after_downtime_the_latest_period_runs_late_and_the_others_are_skipped(shop):
    worker = Recorder()
    poll(shop, worker, morning_after(DAY))
    for minute in (0, 1):
        poll(shop, worker, morning_after(DAY + timedelta(days=3), 11, minute))
    assert [order.late for order in worker.requests] == [False, True]
    runs = sorted(status(shop, runs=9).runs, key=lambda run: run.period)
    assert [run.status for run in runs] == ["written", "skipped", "skipped", "written"]


def test_a_failed_attempt_waits_out_its_pause(tmp_path):
    project = write_project(tmp_path, METRIC, daily='schedule = "0 8 * * *"')
    worker = Recorder(DaybreakError("The warehouse is down."))
    for seconds in (-1, 0, 10, 20, 40, 60):
        poll(project, worker, morning_after(DAY) + timedelta(seconds=seconds))
    assert len(worker.requests) == 3


def test_health_fails_and_the_heartbeat_stops_while_a_report_is_overdue(tmp_path, slack):
    project = open_shop(tmp_path, service=f'heartbeat_url = "{slack.url}/heartbeat/x"', daily='schedule = "0 8 * * *"')

    def look(hour):
        with time_machine.travel(morning_after(DAY, hour)):
            beat(project)
            return health_reply(project)[0], len(slack.heartbeats)

    poll(project, None, morning_after(DAY, 7))
    assert [look(9), look(10)] == [(200, 1), (503, 1)]
    poll(project, Recorder(), morning_after(DAY, 11))
    assert look(12) == (200, 2)


def test_a_report_that_failed_for_good_is_overdue_at_once(shop):
    for minute in range(5):
        poll(shop, Recorder(DaybreakError("The warehouse is down.")), morning_after(DAY, 8, minute))
    with time_machine.travel(morning_after(DAY, 8, 6)):
        assert overdue(shop) == [f"daily for {DAY} was due at 2026-03-11 08:00 UTC."]


def test_the_repeat_model_retrains_on_its_own_schedule(tmp_path):
    project, worker = open_shop(tmp_path, '[repeat]\nfile = "orders.csv"\nschedule = "0 3 * * 0"'), Recorder()
    for day in range(4, 19):
        poll(project, worker, utc(2027, 1, day, 4))
    assert worker.requests == ["_retrain"] * 2


def test_a_failed_retraining_tells_the_owner_leaves_health_alone_and_is_redone_by_resend(tmp_path, slack):
    config = f'{slack.config}[owner]\nslack = ["{CHANNEL}"]\n[repeat]\nfile = "orders.csv"\nschedule = "0 3 * * 0"'
    project = open_shop(tmp_path, config, service="run_attempts = 1", daily="")
    for day in (9, 10):
        poll(project, Recorder(DaybreakError("Too few buyers.")), utc(2027, 1, day, 4))
    with time_machine.travel(utc(2027, 1, 10, 9)):
        assert not overdue(project)
        assert resend(project, Recorder()).runs == 1
    assert "retraining the repeat-buyer model failed" in words(slack.posts()[0])
    assert [(run.job, run.status) for run in status(project).runs] == [("(retraining)", "written")]


@pytest.mark.parametrize(("cron", "grain"), [("0 8 * * *", "day"), ("0 8 * * 1", "week"), ("0 8 1 * *", "month")])
@pytest.mark.parametrize(
    ("days_zone", "zone"), [("America/Los_Angeles", "Europe/Berlin"), ("Europe/London", "Asia/Tokyo"), ("UTC", "UTC")]
)
def test_each_firing_has_the_next_period_though_two_zones_change_clocks_apart(tmp_path, days_zone, zone, cron, grain):
    project, schedule = write_project(tmp_path, f'timezone = "{days_zone}"\n{METRIC}'), Schedule(cron, zone, grain)
    due = periods_due(project, schedule, utc(2027, 1, 1), utc(2029, 1, 1))
    assert list(due.values()) == list(islice(schedule.times_after(utc(2027, 1, 1)), len(due)))
    assert all(earlier.following() == later for earlier, later in pairwise(due))
    assert all(period.end <= project.local(time) for period, time in due.items())


def test_an_hourly_report_covers_the_hour_before_the_clocks_go_forward_and_not_the_missing_one(tmp_path):
    project = write_project(tmp_path, f'timezone = "America/New_York"\n{METRIC}')
    hourly = Schedule("5 * * * *", "America/New_York", "hour")
    due = periods_due(project, hourly, utc(2027, 3, 14, 6), utc(2027, 3, 14, 9))
    assert [period.start.hour for period in due] == [0, 1, 3]


@pytest.mark.parametrize("error", [None, DaybreakError("The warehouse is down.")])
def test_an_earlier_run_by_hand_that_sent_nothing_does_not_cancel_the_scheduled_one(shop, error):
    with time_machine.travel(morning_after(DAY, 7, 30)):
        run_report(shop, "daily", worker=Recorder(error))
    worker = Recorder()
    for minute in (0, 1):
        poll(shop, worker, morning_after(DAY, 8, minute))
    assert len(worker.requests) == 1
