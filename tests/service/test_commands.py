"""What each command answers, and to whom, on a simulated app whose payments fail on Android in the US."""

import shutil
from datetime import date, timedelta

import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

from daybreak.alerting import feedback
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import stored_snapshot
from daybreak.demo.project import write_demo
from daybreak.jobs.run import run_report
from daybreak.project import Project
from daybreak.service.slack.commands import COMMANDS, answer
from daybreak.service.slack.grammar.arguments import split
from daybreak.service.slack.request import Request
from tests.support.shops import DAY, morning_after
from tests.support.slack import FakeSlack
from tests.support.slack_limits import buttons, check_message, pings, words

EVERYTHING, GERMANY, FINANCE, ELSEWHERE = (f"C000000000{n}" for n in range(1, 5))
EDITOR, GUEST, ANALYST = (f"U000000000{n}" for n in range(1, 4))
REPORTS = {
    "daily": f'slack = ["{EVERYTHING}"]',
    "weekly": f'period = "week"\nslack = ["{EVERYTHING}"]',
    "germany": f'slack = ["{GERMANY}"]\nmetrics = ["dau"]\nsegment = {{ country = "DE" }}',
    "finance": f'slack = ["{FINANCE}"]\nmetrics = ["revenue"]',
    "files": "",
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """After one run the warehouse is deleted, so an answer that queried it would fail."""
    folder = tmp_path_factory.mktemp("demo")
    with time_machine.travel(morning_after(DAY, hour=15)), FakeSlack() as slack:
        config = write_demo(folder, morning_after(DAY, hour=15), daily_signups=100)
        shutil.rmtree(folder / "reports")
        (folder / "reports").mkdir()
        for name, text in REPORTS.items():
            (folder / "reports" / f"{name}.toml").write_text(text)
        rules = f'full_access = ["{ANALYST}"]\neditors = ["{EDITOR}"]'
        config.write_text(f"{config.read_text()}\n{slack.config}{rules}")
        project = Project.open(config)
        run_report(project, "files")
        (folder / "warehouse.duckdb").unlink()
        yield project


@pytest.fixture
def own(shared, tmp_path):
    """A copy, for tests that change the state."""
    shutil.copytree(shared.config.file.parent, tmp_path / "copy")
    return Project.open(tmp_path / "copy" / "config.toml")


def reply(project, text, channel=EVERYTHING, user=EDITOR, button=None):
    message = answer(project, Request(user, "ann", channel, text, button)).message
    plain = message.model_dump() | {"blocks": message.blocks_with_chart("F0000000001")}
    assert not check_message(plain) and not pings(plain)
    return plain


def ask(*arguments, **options):
    return words(reply(*arguments, **options))


def press(project, action, **who):
    button = next(b for b in buttons(reply(project, "incidents")) if b["action_id"] == action)
    return ask(project, button["value"], button=action, **who)


@pytest.mark.parametrize(
    ("text", "expected", "has_chart"),
    [
        ("", "needs attention", True),
        ("report weekly", "Mar 2", True),
        ("forecast dau 30d country=US", "Apr 9", True),
        ("FORECAST New Users 2 weeks Country=“us”", "Mar 24", True),
        ("why orders yesterday", "Android in the US", True),
        ("why revenue tuesday against last–week", "at the payment step", True),
        ("retention", "Day-30 retention", True),
        ("whatif new_users +20%", "above the baseline", True),
        ("whatif retention −10% 4w", "below the baseline", True),
        ("targets", "likely", False),
        ("incidents", "Android in the US", False),
    ],
)
def test_commands_answer_from_stored_data_and_say_how_fresh_it_is(shared, text, expected, has_chart):
    message = reply(shared, text)
    assert expected in words(message).replace("\u2009", " ") and "Read from the warehouse on Mar 11" in words(message)
    assert bool(message["chart"]) == has_chart


def test_a_forecast_quotes_the_stored_value_of_its_segment(shared):
    panel = stored_snapshot(shared).metrics["orders"].segments
    (row,) = (row for row, segment in enumerate(panel.segments) if dict(segment) == {"country": "DE"})
    assert f"latest value is {panel.values[row, -1]:,.0f}," in ask(shared, "forecast orders country=de")


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("forcast", "Which metric?"),
        ("forecast revenu", "Did you mean 'revenue'"),
        ("forecast dau contry=US", "Did you mean 'country'"),
        ("forecast dau platform=andriod", "Did you mean 'Android'"),
        ("forecast dau 9999d", "limits.max_horizon"),
        ("forecast dau soon", "'soon' makes no sense"),
        ('forecast dau country="x\'; drop table events; --"', "There is no country"),
        ("why dau yesteday", "Did you mean 'yesterday'"),
        ("why dau 2026-03-09..2026-03-01", "earlier day first"),
        ("whatif new_users lots", "+20%"),
        ("report weakly share", "Did you mean 'weekly'"),
        ("mute dau 5y", "makes no sense"),
        ("note 2026-03-01", "needs a name"),
        ("<!channel> &lt;!here&gt; @everyone", "no command"),
        ("x" * 2000, "1,000 characters"),
    ],
)
def test_mistakes_get_their_fix_in_private(shared, text, fix):
    assert fix in ask(shared, text)
    assert not answer(shared, Request(EDITOR, "", EVERYTHING, text)).shared


def daily(project, name, **segment):
    """Summed from the stored leaves, without the Dataset."""
    table = stored_snapshot(project).metrics[name].leaves.to_frame()
    for dimension, value in segment.items():
        table = table[table[dimension] == value]
    return table.groupby("date")["value"].sum()


def test_a_figure_is_that_of_the_days_asked_for_beside_as_many_earlier_days(shared):
    orders, german = daily(shared, "orders"), daily(shared, "orders", country="DE")
    said = ask(shared, "orders this month by country vs last month")
    assert said.startswith("Read as: show · Orders · Mar 1") and "by country · against last month." in said
    assert f"(so far): {orders['2026-03-01':].sum():,.0f} in total" in said
    assert f"the {orders['2026-02-01':'2026-02-10'].sum():,.0f} of Feb 1" in said
    assert f"• DE: {german['2026-03-01':].sum():,.0f}." in said
    assert f"{daily(shared, 'dau')['2026-03-02':'2026-03-08'].mean():,.0f} on the average day" in ask(
        shared, "dau last week"
    )


def test_a_forecast_of_a_sum_is_the_periods_total_with_what_is_already_in(shared):
    ahead = project_dataset(shared, stored_snapshot(shared)).series("orders").forecast(21).expected.sum()
    so_far, said = daily(shared, "orders")["2026-03-01":].sum(), ask(shared, "forecast orders this month")
    assert f"about {float(f'{so_far + ahead:.3g}'):,.0f} in total" in said and f"So far it is {so_far:,.0f}." in said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("forecast dau next month by platform vs last year", "• Android: about"),
        ("why is dau down by country", "• DE: "),
        ("retention last month by platform", "• iOS: "),
        ("what if signups drop 10% next quarter", "on Jun 30"),
        ("any incidents this week?", "in that time"),
        ("dau today", "so this is the latest"),
    ],
)
def test_periods_and_splits_work_in_other_commands(shared, text, expected):
    assert expected in ask(shared, text)


def test_each_button_of_an_ambiguous_question_asks_one_reading(shared):
    choices = [button["value"] for button in buttons(reply(shared, "orders 2/3 in germany share"))]
    assert choices == ["orders 2026-02-03 in germany share", "orders 2026-03-02 in germany share"]
    assert [button["value"] for button in buttons(reply(shared, "last week", GERMANY))] == ["last week dau"]


def test_a_direct_message_sees_what_the_members_channels_do_and_changes_nothing(shared):
    def said(text):
        found = answer(shared, Request(EDITOR, "ann", "D0000000001", text, member_of=(GERMANY, FINANCE)))
        assert not found.shared
        return words(found.message.model_dump())

    assert said("dau share") == ask(shared, "dau country=DE") and said("revenue") == ask(shared, "revenue")
    assert "no command or metric 'orders'" in said("orders") and "can only ask" in said("mute dau")


@given(st.sampled_from(list(COMMANDS)), st.lists(st.sampled_from(["dau", "=", "0d", '"', "'", "..", "vs", "+1%", "é"])))
def test_no_typing_breaks_a_command(shared, command, rest):
    assert ask(shared, " ".join([command, *rest]), user=GUEST)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("“TV campaign”", "TV campaign"),
        ("‘TV campaign’", "TV campaign"),
        ("Mother’s Day", "Mother's Day"),
        ('"share"', "share"),
    ],
)
def test_quotes_from_any_keyboard_are_read(typed, name):
    assert " ".join(split(typed)[0]) == name


@pytest.mark.parametrize(
    "text",
    [
        *("", "help", "incidents", "status", "targets", "retention", "report daily", "report", "why dau", "forecast"),
        *(
            "forecast revenu",
            "forecast dau country=U",
            "forecast dau platform=x",
            "why dau country=ZZ",
            *("whatif new_users +5%", "dau by country", "why dau by country", "dau in america", "last week", "revenu"),
        ),
    ],
)
def test_a_segments_channel_hears_nothing_of_other_segments_metrics_or_reports(shared, text):
    said = ask(shared, text, GERMANY, GUEST).partition("For example")[0].rpartition("This list.")[2]
    assert not [word for word in ("US", "revenue", "Revenue", "orders", "weekly", "finance") if word in said]


def test_a_segments_channel_is_answered_about_its_segment_only(shared):
    assert ask(shared, "forecast dau", GERMANY, GUEST) == ask(shared, "forecast dau country=DE")
    assert "only for country=DE" in ask(shared, "forecast dau country=US", GERMANY, GUEST)


def test_an_explanation_names_no_factor_that_the_channel_does_not_see(shared):
    assert "Checkout" in ask(shared, "why revenue")
    said = " ".join(ask(shared, text, FINANCE) for text in ("why revenue", "incidents", ""))
    assert "Android in the US" in said and not any(word in said for word in ("Order", "Checkout", "payment", "DAU"))


def test_a_conversation_without_reports_sees_nothing_unless_the_member_is_listed(shared):
    for command in set(COMMANDS) - {"help"}:
        assert "No report goes to this" in ask(shared, command, ELSEWHERE)
    assert "Android in the US" in ask(shared, "why revenue", ELSEWHERE, ANALYST)


def test_only_editors_change_things_and_only_what_they_see(own):
    for text in ("mute dau", "unmute dau", 'note today "x"'):
        assert "slack.editors" in ask(own, text, user=ANALYST)
    assert "slack.editors" in press(own, "expected", user=GUEST)
    assert "no report to this channel shows" in press(own, "expected", channel=GERMANY)
    assert "only segments" in ask(own, 'note today "x"', GERMANY)
    assert not feedback.active_mutes(own) and not any(incident.mark for incident in feedback.list_incidents(own))


def test_a_mute_records_its_author_and_reaches_only_as_far_as_the_channel_sees(own):
    ask(own, "mute dau 3d", GERMANY)
    ask(own, "mute revenue")
    assert {(m.metric, str(m.segment), m.until.date() - DAY, m.by) for m in feedback.active_mutes(own)} == {
        ("dau", "country=DE", timedelta(days=4), f"ann ({EDITOR})"),
        ("revenue", "total", timedelta(days=8), f"ann ({EDITOR})"),
    }
    ask(own, "mute dau")
    ask(own, "unmute dau", GERMANY)
    assert {str(m.segment) for m in feedback.active_mutes(own)} == {"total"}


def test_a_note_becomes_an_event_for_the_metrics_that_the_channel_sees(own):
    assert "TV &amp; radio" in ask(own, "note 2026-04-01..2026-04-03 “TV &amp; radio <!here>”", FINANCE)
    event = project_dataset(own, stored_snapshot(own)).calendar.events[-1]
    assert (event.name, event.last_day, event.metrics) == ("TV & radio <!here>", date(2026, 4, 3), ("revenue",))


def test_the_buttons_mark_and_mute_and_the_digest_follows(own):
    assert "marked as real by ann" in press(own, "real")
    assert "muted until Mar 18" in press(own, "mute")
    assert "muted" in ask(own, "")
    before = len(feedback.list_incidents(own))
    assert "incident is closed" in press(own, "expected")
    assert len(feedback.list_incidents(own)) < before


def test_a_button_marks_no_incident_that_the_channel_does_not_see(own):
    (own.settings.reports / "finance.toml").write_text(f'slack = ["{FINANCE}"]\nmetrics = ["orders"]')
    before = feedback.list_incidents(own)
    (orders,) = (incident for incident in before if incident.metric == "orders")
    assert "revenue" in [incident.metric for incident in before if incident.group == orders.group]
    assert "incident is closed" in ask(Project.open(own.config.file), orders.id, FINANCE, button="expected")
    assert feedback.list_incidents(own) == tuple(incident for incident in before if incident != orders)
