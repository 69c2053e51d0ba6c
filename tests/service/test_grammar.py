"""How questions are read, with no data behind them."""

from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.segment import TOTAL, Segment
from daybreak.service.slack.access import Access
from daybreak.service.slack.commands import COMMANDS
from daybreak.service.slack.grammar.arguments import split
from daybreak.service.slack.grammar.parser import Grammar
from daybreak.service.slack.grammar.periods import Periods
from daybreak.service.slack.grammar.reading import Ambiguous
from daybreak.service.slack.grammar.vocabulary import Vocabulary

LINES = Path(__file__).with_name("questions.txt").read_text(encoding="utf-8").splitlines()
QUESTIONS = [tuple(line.split(" | ")) for line in LINES if not line.startswith("#")]
NAMES = ("dau", "wau", "mau", "stickiness", "new_users", "retention_d7", "revenue", "orders", "order_value")
LABELS = {"retention_d7": "Day-7 retention", "orders": "Paid baskets"}
LEAVES = [
    Segment.of({"country": country, "platform": platform})
    for country in ("US", "GB", "DE", "BR", "JP", "IN")
    for platform in ("Android", "iOS", "Web")
]
VOCABULARY = Vocabulary.of(
    Access(dict.fromkeys(("daily", "weekly")), dict.fromkeys(NAMES, (TOTAL,)), is_full=True, may_edit=True),
    {name: Metric(name, LABELS.get(name, ""), dimensions=("country", "platform")) for name in NAMES},
    {"dau": SimpleNamespace(leaves=SimpleNamespace(segments=LEAVES))},
)
GRAMMAR = Grammar(COMMANDS, VOCABULARY, Periods(date(2026, 3, 11), Calendar()))


def read(question):
    """In the notation of questions.txt."""
    try:
        r = GRAMMAR.read(split(question)[0])
    except Ambiguous:
        return "choose"
    except InputError:
        return "refuse"
    parts = [r.command, r.metric, r.days, r.length and f"{r.length.days}d"]
    parts += [*(f"{name}={value}" for name, value in sorted(r.segment.items())), r.by and f"by:{r.by}"]
    parts += [r.against and f"vs:{r.against}", *(r.words if r.command == "report" else ())]
    return " ".join(map(str, filter(None, parts))).replace("2026-", "")


@pytest.mark.parametrize(("question", "reading"), QUESTIONS)
def test_a_product_managers_questions(question, reading):
    assert read(question) == reading


@pytest.mark.parametrize(
    ("question", "reading"),
    [
        ("paid baskets in india", "show orders country=IN"),
        ("show US dau", "show dau country=US"),
        ("show us dau in IN", "show dau country=IN"),
        ("d7 retention for ios", "show retention_d7 platform=iOS"),
        ("ios vs android dau", "show dau by:platform"),
        ("compare feb to jan revenue", "show revenue 02-01..02-28 vs:01-01..01-31"),
        ("orders dec 20 to jan 5", "show orders 2025-12-20..01-05"),
        ("orders mar 1 to mar 31", "show orders 03-01..03-31"),
        ("orders feb 29 2024", "show orders 2024-02-29"),
        ("revenue in 2025", "show revenue 2025-01-01..2025-12-31"),
        ("forecast orders friday", "forecast orders 03-13"),
        ("why dau wednesday", "why dau 03-04"),
        ("mute dau until friday", "mute dau 03-11..03-13"),
        ("note apr 1 to apr 3 sale by country", "note 04-01..04-03"),
        ("note monday outage", "note 03-09"),
        ("last weeks revenue", "show revenue 03-02..03-08"),
        ("revenue for the month of february", "show revenue 02-01..02-28"),
        ("new users this wk", "show new_users 03-09..03-15"),
        ("dau in 30 days", "forecast dau 04-10"),
        ("dau same day last year", "show dau 2025-03-11"),
        ("orders on the 25th", "show orders 02-25"),
        ("revenue h2 2025", "show revenue 2025-07-01..2025-12-31"),
        ("revenue 2025", "show revenue 2025-01-01..2025-12-31"),
        ("snooze revenue 3 days", "mute revenue 3d"),
        ("today", "today"),
        ("report daily", "report daily"),
        ("dau in france", "choose"),
        ("premium revenue", "choose"),
        ("dau and revenue", "choose"),
        ("revenue excluding ios", "refuse"),
        ("orders feb 30", "refuse"),
        ("mute revenu", "refuse"),
        ("mute revenue in germany", "refuse"),
        ("dont mute revenue", "choose"),
    ],
)
def test_what_could_be_misread(question, reading):
    assert read(question) == reading


def test_a_scenario_is_put_in_order():
    assert GRAMMAR.read(split("what if we get 20% more signups and retention drops 5%")[0]).words == (
        *("new_users", "20%", "retention", "-5%"),
    )


@given(
    st.lists(
        st.sampled_from(sorted({word for question, _ in QUESTIONS for word in question.split()} | {'""', "99999"}))
    )
)
def test_any_words_give_a_reading_or_a_message(words):
    assert read(" ".join(words))
