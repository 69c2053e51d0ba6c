"""The rules that decide whether a number is right, in words, for reports and `check`."""

from collections.abc import Sequence
from datetime import date

from daybreak.catalog.metrics import log_metrics, metrics_of
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings, Source
from daybreak.core.kinds import KINDS


def definitions(settings: Settings, metrics: Sequence[str] | None = None) -> dict[str, str]:
    """By subject, the rules that `metrics` rely on, or else all that apply to the project."""
    used = {name: metric for name, metric in metrics_of(settings).items() if metrics is None or name in metrics}
    log = settings.activity if set(used) & set(log_metrics(settings)) else None
    retention = {metric.retention.grain for metric in used.values() if metric.retention}
    has_retention, has_cohorts = "day" in retention, bool(retention) or "new_users" in used
    has_events = any(name in used and not metric.retention for name, metric in settings.event_metrics.items())
    has_funnel = any(metric.steps or metric.funnel for metric in used.values())
    formulas = [f"{metric.name} = {' '.join(metric.formula.split())}." for metric in used.values() if metric.formula]
    has_segments = any(metric.dimensions for metric in used.values())
    fiscal = settings.fiscal
    rules = {
        "Days": _days(settings),
        "Periods": _joined(
            (f"Reports cover complete calendar periods, and weeks begin on {settings.week_start.title()}.", True),
            (f"The year begins with {date(2000, fiscal.first_month, 1):%B}.", fiscal.first_month > 1),
            (f"A quarter's months have {fiscal.weeks} weeks, and last year is 52 weeks earlier.", bool(fiscal.weeks)),
        ),
        "Kinds of metric": " ".join(
            dict.fromkeys(KINDS[k].rule for k in KINDS if k in {m.kind for m in used.values()})
        ),
        "Zero, missing, late": _joined(
            ("A date with no rows is zero if the metric is sparse or closed then, and otherwise missing.", True),
            ("In a sum, a segment absent on a loaded day is zero.", has_segments),
            ("Each metric is judged at its own newest complete date.", True),
        ),
        "Active users": _joined(
            ("DAU counts users with an event on the day.", bool(log)),
            ("WAU and MAU count them over the last 7 and 30 days.", bool(log and {"wau", "mau"} & set(used))),
            ("Stickiness is DAU divided by MAU.", bool(log) and "stickiness" in used),
        ),
        "New user": _new_user(log) if log and has_cohorts else "",
        "Day-N retention": _joined(
            ("Day-N retention is the share of a day's new users who are active exactly N days later.", has_retention),
            ("It is dated by their first day, so it lags N days.", has_retention),
        ),
        "Week-N and month-N retention": _joined(
            (
                "Week-N or month-N retention is the share of a calendar week's or month's new users who are active in "
                "the Nth one after it. It is dated by the first day of their own.",
                bool(retention - {"day"}),
            )
        ),
        "Events": _joined(("Counts and sums of events include those with no user id.", has_events)),
        "Funnels": _joined(
            ("A user enters a funnel on each day that they do its first step, in that event's segment.", has_funnel),
            ("They convert if the other steps follow in order within its window. Equal times are allowed.", has_funnel),
        ),
        "Formulas": " ".join([*formulas, "Division by zero is blank."]) if formulas else "",
        "Segments": _joined(
            ("Active users count in the segment of each event.", bool(log and log.by)),
            (
                "A cohort keeps its first day's segment and counts returns anywhere.",
                bool(log and log.by and has_cohorts),
            ),
            ("Null is a value of its own, and (other) holds the smallest values.", has_segments),
        ),
        "Stored identity": _joined(
            (
                "A changed query or time zone starts a new series. A report is sent once for each period.",
                metrics is None,
            ),
            ("Issued forecasts are never rewritten.", metrics is None),
        ),
        "Previews": _joined(
            ("--no-send claims nothing. It and backdated runs change no incident or issued forecast.", metrics is None),
            ("A first live run announces only what is still open.", metrics is None),
        ),
    }
    return {subject: rule for subject, rule in rules.items() if rule}


def _joined(*sentences: tuple[str, bool]) -> str:
    return " ".join(sentence for sentence, applies in sentences if applies)


def _days(settings: Settings) -> str:
    sources: list[Source] = [metric for metric in settings.metrics.values() if metric.has_own_rows]
    sources += filter(None, [settings.activity])
    zones = sorted({source.source_timezone or settings.source_timezone for source in sources} or {"UTC"})
    cut = f"Days are cut in {settings.timezone}."
    if zones == [settings.timezone]:
        return cut
    return f"{cut} Timestamps with no zone are read as {' or '.join(zones)}, and plain dates never shift."


def _new_user(log: ActivitySettings) -> str:
    day = "the day they signed up" if log.first_seen else "the day of their first event in the log"
    return f"Users are new on {day}.{' Events that the configured filter leaves out do not count.' * bool(log.where)}"
