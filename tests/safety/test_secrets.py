"""Secrets are planted wherever they can come from, and every output is searched for any piece of them."""

import io
import json
import random
import string
import zipfile
from datetime import timedelta
from urllib.parse import quote

import pytest
from pypdf import PdfReader

from daybreak.alerting import feedback
from daybreak.core import secrets
from daybreak.core.secrets import redact, remember_credentials, remember_variable, without_variables
from daybreak.jobs.run import run_report
from daybreak.project import Project
from daybreak.service.slack.commands import answer
from daybreak.service.slack.request import Request
from tests.support.network import eventually
from tests.support.projects import daybreak, write_project
from tests.support.replicas import Replica, is_watched, set_calendar
from tests.support.shops import DAY, morning_after, open_shop, write_orders
from tests.support.slack import BOT_TOKEN, CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import words
from tests.support.smtp import PASSWORD

SECRET = "Zq7'kW/9 xP+2m&Vd4\\Lr8Tn"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())
    monkeypatch.setattr(secrets, "_plain_variables", {})


def token(name, length=24):
    return "T" + "".join(random.Random(name).choices(string.ascii_letters + string.digits, k=length - 1))


@pytest.mark.parametrize(
    "quoted",
    [
        *(SECRET, SECRET.lower(), SECRET.upper(), SECRET[:12], SECRET[-9:], SECRET[5:17], SECRET.replace("'", "''")),
        *(quote(SECRET, safe=""), quote(SECRET).lower()[:20], repr(SECRET)[1:-1], json.dumps(SECRET)[1:-1], "lr8tn"),
    ],
)
def test_a_secret_is_hidden_however_a_driver_quotes_it(quoted):
    remember_variable("ANY", SECRET)
    assert redact(f'near "{quoted}" at line 1') in ('near "${ANY}" at line 1', 'near "***" at line 1')


@pytest.mark.parametrize("password", ["first@k9Tail", "fi@rst@k9", "first@k9/Tail", "first#k9Tail", "first[k9Tail"])
def test_no_part_of_a_password_is_shown_when_a_parser_splits_it(password):
    url = f"postgresql://ann:{password}@db.example.com/shop"
    remember_credentials(url)
    tail = url.partition("first")[2][1:].partition("/shop")[0] or url.partition("fi@")[2]
    assert "k9" not in redact(f"{url} failed: no host '{tail}'")


def test_what_is_plainly_no_secret_is_left_alone(tmp_path):
    plain = {"SCHEMA": "analytics", "DAYS": "30", "SINCE": "2026-01-01"}
    others = {"OUT": str(tmp_path), "URL": "postgresql://ann:postgres@host/daybreak", "MAIL": "smtp-password"}
    for name, value in (plain | others).items():
        remember_variable(name, value)
    text = f"PostgreSQL says: analytics has 30 rows since 2026-01-01. Check the password in {tmp_path.parent}/daybreak."
    assert redact(text) == text
    assert (
        without_variables("from analytics_eu.t limit 30 offset 300") == "from ${SCHEMA}_eu.t limit ${DAYS} offset 300"
    )


@pytest.mark.parametrize(("name", "value"), [("DB_PASSWORD", "swordfish"), ("PIN", "4821"), ("ID", "4111111111111111")])
def test_a_word_or_number_is_secret_if_its_name_or_length_says_so(name, value):
    remember_variable(name, value)
    assert value not in redact(f"'{value}' was refused")


def test_a_password_with_an_unescaped_at_sign_reaches_the_server(tmp_path, postgres_url):
    url = postgres_url.replace("daybreak@", "daybreak:first@tail@")
    assert open_shop(tmp_path, f'[state]\nurl = "{url}"').state.url.password == "first@tail"


def test_no_output_holds_a_planted_secret(tmp_path, slack, smtp, postgres_url, monkeypatch):
    planted = {name: token(name) for name in ("QUOTED", "FILTER", "READY", "FILE", "HEAD", "TAIL", "OPTION", "HOOK")}
    planted |= {"BEAT": token("BEAT"), "LONG_NAME": token("LONG", 90), "BOT": BOT_TOKEN, "MAIL": PASSWORD}
    address = postgres_url.replace("daybreak@", f"daybreak:{planted['HEAD']}@{planted['TAIL']}@")
    urls = {
        "WAREHOUSE": f"{address}?sslpassword={planted['OPTION']}",
        "HOOK": f"{slack.url}/webhook/{planted['HOOK']}",
        "BEAT": f"{slack.url}/heartbeat/{planted['BEAT']}",
    }
    for name, value in (planted | urls).items():
        monkeypatch.setenv(name, value)
    config = f"""
        [metrics.cast]
        sql = "select current_date as date, cast('${{QUOTED}}' as int) as value"
        [metrics.cut]
        sql = "select current_date as date, ${{LONG_NAME}} as value"
        [metrics.fine]
        sql = "select date '{DAY}' - n as date, 9 as value from generate_series(0, 60) n where '${{FILTER}}' <> ''"
        [metrics.unready]
        file = "orders.csv"
        ready_sql = "select 1 from ${{READY}}"
        [metrics.lost]
        file = "${{FILE}}.csv"
        [[targets]]
        metric = "cast"
        value = 1
        by = 2026-12-31
        [warehouse]
        url = "${{WAREHOUSE}}"
        [owner]
        slack = ["{OTHER_CHANNEL}"]
        email = ["owner@example.com"]
        {slack.config.replace(BOT_TOKEN, "${BOT}")}
        {smtp.config}password = "${{MAIL}}"
    """
    daily = f'schedule = "0 8 * * *"\nslack = ["{CHANNEL}"]\nwebhooks = ["${{HOOK}}"]\nemail = ["lead@example.com"]'
    project = open_shop(tmp_path, config, 'heartbeat_url = "${BEAT}"', poll=0.3, daily=daily)
    set_calendar(tmp_path, morning_after(DAY, hour=7))
    slack.fail("webhook", "500")
    with Replica(tmp_path):
        eventually(lambda: slack.heartbeats and is_watched(project, "daily"))
        set_calendar(tmp_path, morning_after(DAY))
        eventually(
            lambda: slack.files and slack.webhook_posts and slack.posts(OTHER_CHANNEL) and len(smtp.messages) > 1
        )

    commands = [
        ("check", "--show-sql"),
        ("status",),
        ("run", "daily", "--no-send", "--as-of", DAY),
        ("forecast", "cut"),
    ]
    printed = [daybreak(*command, "--config", project.config.file) for command in commands]
    asked = [answer(project, Request("U1", "", CHANNEL, text)) for text in ("", "targets", "status", "forecast cast")]
    for_readers = [slack.posts(), slack.webhook_posts, asked, *map(mail_parts, smtp.inbox("lead@example.com"))]
    for_readers += [contents(path) for path in project.folder("reports").iterdir()]
    for_the_owner = [printed, slack.posts(OTHER_CHANNEL), *map(mail_parts, smtp.inbox("owner@example.com"))]
    for_the_owner += [
        contents(path) for path in (*project.output.rglob("*"), tmp_path / "replica.log") if path.is_file()
    ]

    everything = str([for_readers, for_the_owner]).lower()
    pieces = {name: [secret[n : n + 9].lower() for n in range(len(secret) - 8)] for name, secret in planted.items()}
    assert [
        name for name in planted if any(piece in everything for piece in pieces[name] if piece != "-password")
    ] == []
    notice = smtp.inbox("owner@example.com")[0].get_content()
    assert [text for text in ('"${QUOTED}"', 'column "***"', "${READY}", "${FILE}.csv") if text not in notice] == [], (
        notice
    )
    assert "'${FILTER}' <> ''" in printed[0].out
    assert "could not be read" in words(slack.posts()[0]) and "invalid input" not in str(for_readers)


def mail_parts(mail):
    parts = [part.get_content() for part in mail.walk() if not part.is_multipart()]
    return [mail.items(), *(text_of(part) if isinstance(part, bytes) else part for part in parts)]


def contents(path):
    return text_of(path.read_bytes())


def text_of(data):
    if data.startswith(b"%PDF"):
        return "".join("".join(page.extract_text().split("\n")) for page in PdfReader(io.BytesIO(data)).pages)
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            data = b"".join(map(archive.read, archive.namelist()))
    return data.decode(errors="ignore")


@pytest.mark.parametrize(("variable", "is_kept"), [("API_TOKEN", True), ("TENANT", False)])
def test_rotating_a_credential_in_a_query_keeps_the_series(
    tmp_path, slack, clock, cheap_pdf, monkeypatch, variable, is_kept
):
    sql = f"select * from 'orders.csv' where '${{{variable}}}' <> ''"
    monkeypatch.setenv(variable, token("old"))
    project = write_project(
        tmp_path, f'[metrics.orders]\nsql = "{sql}"\nby = ["country"]\n{slack.config}', daily=f'slack = ["{CHANNEL}"]'
    )
    write_orders(tmp_path, outages=[DAY])
    run_report(project, "daily", patient=False)
    (incident,) = feedback.list_incidents(project)

    monkeypatch.setenv(variable, token("new"))
    clock.shift(timedelta(days=1))
    write_orders(tmp_path, DAY + timedelta(days=1), [DAY, DAY + timedelta(days=1)])
    run_report(Project.open(project.config.file), "daily", patient=False)
    assert ([each.id for each in feedback.list_incidents(project)] == [incident.id]) == is_kept
