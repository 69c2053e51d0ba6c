"""Made-up Briefs with every section filled, for tests of what readers see."""

import math
from dataclasses import replace
from datetime import date, datetime, timedelta

from daybreak.anomalies.assessment import Observation
from daybreak.anomalies.incident import Incident
from daybreak.brief.figures import (
    Accuracy,
    Band,
    EventEffect,
    Gap,
    Highlight,
    MetricOutlook,
    Mover,
    Phase,
    Point,
    Reading,
    SegmentColumn,
    SegmentFigure,
    SegmentRow,
    SegmentTable,
    ToDate,
    Trend,
    TrendPoint,
)
from daybreak.brief.model import Accounts, Brief, Campaign, Failure, Story
from daybreak.core.calendar import Event
from daybreak.core.explanation import Cause, Explanation
from daybreak.core.metric import Metric
from daybreak.core.period import Period
from daybreak.core.repeat import RepeatGroup, RepeatOutcome, RepeatSummary
from daybreak.core.segment import TOTAL, Segment
from daybreak.core.target import Target
from daybreak.growth.findings import CohortComparison, CohortRow, CohortStack, RetentionGrid, StackLayer, TargetStatus

DAY = datetime(2026, 1, 13)
ONE_DAY = timedelta(days=1)
TODAY = Period.containing(DAY, "day")
ANDROID_US = Segment.of({"platform": "Android", "country": "US"})
DAU = Metric("dau", "DAU", kind="distinct")
REVENUE = Metric("revenue", unit="currency")
RETENTION = Metric("retention", "Day-1 retention", kind="ratio", unit="percent")
SALE = Event("Winter sale", date(2025, 12, 26), date(2025, 12, 30))
HOSTILE = '<!channel> @here <script>alert(1)</script><img src="file:///x"> *a* {{ 7*7 }}\r\nBcc: x@example.com \x00'


def band(expected):
    return Band(**dict(zip(Band.model_fields, (expected * k for k in (1, 0.98, 1.02, 0.97, 1.03)), strict=True)))


def gap(actual, reference):
    return Gap(reference=reference, difference=actual - reference, change=actual / reference - 1 if reference else None)


def points(level, first=-27, last=0):
    """Actuals up to today, and forecasts alone after it."""
    expected = {day: level * (1 + 0.05 * math.sin(day * 2 * math.pi / 7)) for day in range(first, last + 1)}
    return tuple(
        Point(at=DAY + day * ONE_DAY, value=x * (1 + math.sin(day * 9) / 60) if day <= 0 else None, band=band(x))
        for day, x in expected.items()
    )


def reading(metric, actual, expected=None, previous=None, status="expected", period=TODAY):
    expected = actual * 1.01 if expected is None else expected
    return Reading(
        metric=metric.name,
        status=status,
        period=period,
        basis="total" if period.grain in ("week", "month") else None,
        actual=actual,
        band=band(expected),
        against_expected=gap(actual, expected),
        against_previous=gap(actual, actual / 1.02 if previous is None else previous),
        against_last_year=gap(actual, actual / 1.5),
        history=points(expected),
    )


def incident(metric, actual, expected, cause=ANDROID_US, **changes):
    wide = band(expected)
    blamed = Cause(cause, 1, 2, 0.84 * (actual - expected), 0.84, returning_share=0.97)
    made = Incident(
        id=f"id-{metric.name}",
        group=f"id-{metric.name}",
        metric=metric.name,
        grain="day",
        segment=TOTAL,
        direction="up" if actual > expected else "down",
        harmful=(actual > expected) != (metric.good == "up"),
        trigger="jump",
        start=DAY,
        opened=DAY,
        origin=DAY,
        focus=cause,
        readings=(Observation(DAY, actual, expected, wide.lo_95, wide.hi_95),),
        abnormal=(DAY,),
        announced=0.1,
        explanation=Explanation(metric.name, DAY, DAY + ONE_DAY, actual, expected, (blamed,), dimensions=("platform",)),
    )
    return replace(made, **changes)


def story(lead, *others):
    now = lead.headline
    today = Point(at=DAY, value=now.value, band=band(now.expected), mark="alert")
    return Story(incidents=(lead, *others), points=(*points(now.expected, last=-1), today))


def brief(figures, **fields):
    """`figures` maps each metric to its reading."""
    defaults = {
        "project": "Acme",
        "report": "daily",
        "title": "",
        "period": TODAY,
        "segment": TOTAL,
        "timezone": "UTC",
        "made_at": DAY + timedelta(hours=32),
        "sections": ("incidents", "metrics", "targets", "outlook", "record"),
        "metrics": {metric.name: metric for metric in figures},
        "readings": tuple(figures.values()),
    }
    return Brief(**defaults | fields)


def quiet(**fields):
    return brief({DAU: reading(DAU, 45_120), REVENUE: reading(REVENUE, 18_412)}, **fields)


def outlook(metric, level, days=14):
    ahead = level * 1.04
    last_day = (DAY + days * ONE_DAY).date()
    chart = points(level, last=days)
    return MetricOutlook(
        metric=metric.name, model="default", points=chart, last_day=last_day, ahead=ahead, against_now=gap(ahead, level)
    )


def daily(dau=DAU, cause=ANDROID_US, **fields):
    figures = {
        dau: reading(dau, 41_230, 45_300, status="alert"),
        REVENUE: reading(REVENUE, 18_412),
        RETENTION: reading(RETENTION, 0.312),
    }
    target = Target(dau.name, 50_000, date(2026, 3, 31))
    status = TargetStatus(target, "open", False, False, 44_800, 0.896, 48_900, 46_000, 52_000, 0.38, 40, 68, 410, 0.12)
    scores = {"source": "backtest", "days": 90, "error": 0.018, "inside_80": 0.81, "inside_95": 0.94, "gain": 0.4}
    contents = {
        "stories": (story(incident(dau, 41_230, 45_300, cause)),),
        "targets": (status,),
        "events": (SALE,),
        "outlooks": (outlook(dau, 45_000), outlook(REVENUE, 18_000)),
        "record": (Accuracy(metric=dau.name, **scores),),
    }
    return brief(figures, **contents | fields)


def grid(grain, ages, rows, step):
    firsts = [DAY.date() - (rows - row) * step * ONE_DAY for row in range(rows)]
    return RetentionGrid(
        grain,
        ages,
        tuple(
            CohortRow(
                first,
                first + (step - 1) * ONE_DAY,
                2100 + 90 * row,
                tuple((0.3 + row / 100) / age**0.4 for age in ages),
                sum(first + (step + age) * ONE_DAY <= DAY.date() for age in ages),
            )
            for row, first in enumerate(firsts)
        ),
    )


def trend(metric, level, week):
    def run(period, past, ahead):
        periods = [period.shifted(step) for step in range(1 - past, ahead + 1)]
        known = [{"value": level * (1 + place / 50), "is_short": place == 1} for place in range(past)]
        figures = known + [{"band": band(level * 1.2)}] * ahead
        return tuple(
            TrendPoint(period=period, last_year=level * 0.8, target=level * 1.1, **own)
            for period, own in zip(periods, figures, strict=True)
        )

    days = {"first_day": week.first_day, "last_day": week.last_day}
    gaps = {"against_last_year": gap(level, level * 0.8), "against_plan": gap(level, level * 1.1)}
    to_date = tuple(
        ToDate(interval=each, actual=level, **days, **gaps) for each in ("week", "month", "quarter", "year")
    )
    months = run(Period.last_complete(week.end, "month"), 12, 2)
    return Trend(metric=metric.name, weeks=run(week, 6, 1), months=months, to_date=to_date)


def segment_table(segment, week):
    figure = SegmentFigure(value=0.312, size=12_345)
    marked = SegmentFigure(value=0.25, size=2345, against_rest=gap(0.25, 0.33))
    column = SegmentColumn(metric=RETENTION.name, first_day=week.first_day, last_day=week.last_day, overall=figure)
    row = SegmentRow(segment=Segment(segment[:1]), figures=(figure, marked, figure))
    return SegmentTable(dimension=segment.dimensions[0], columns=(column,) * 3, rows=(row,), smaller=2)


def weekly(dau=DAU, cause=ANDROID_US, **fields):
    week = Period.containing(DAY - 7 * ONE_DAY, "week")
    days = tuple(DAY.date() + day * ONE_DAY for day in range(-60, 30))
    layers = (
        StackLayer(None, days[0], tuple(9000.0 - 20 * day for day in range(90))),
        StackLayer(days[1], days[60], tuple(60.0 * min(day, 120 - day) for day in range(90))),
        StackLayer(days[61], days[-1], tuple(110.0 * max(day - 60, 0) for day in range(90))),
    )
    outcome = RepeatOutcome(date(2025, 6, 1), 900, 0.11, 0.123, 0.71, backtest=True)
    contents = {
        "period": week,
        "sections": (
            *("highlights", "trends", "metrics", "incidents", "targets", "segments", "outlook", "accounting"),
            *("retention", "cohorts", "movers", "repeat", "record"),
        ),
        "readings": (reading(dau, 44_120, period=week), reading(REVENUE, 128_904, period=week)),
        "highlights": (Highlight(metric=dau.name),),
        "trends": (trend(dau, 44_120, week), trend(REVENUE, 128_904, week)),
        "segment_tables": (segment_table(cause, week),),
        "accounting": tuple(
            Accounts(start=start, active=91_000, new=9000, retained=70_000, resurrected=12_000, churned=19_500)
            for start in (week.first_day - weeks * 7 * ONE_DAY for weeks in (2, 1, 0))
        ),
        "retention_map": grid("week", (1, 3, 7, 14, 21, 30, 60, 90), 8, 7),
        "retention_curves": grid("month", tuple(range(1, 91)), 3, 31),
        "cohort_stack": CohortStack(days, layers, DAY.date()),
        "movers": (Mover(metric="revenue", segment=cause, actual=51_000, against_previous=gap(51_000, 47_500)),),
        "repeat": RepeatSummary(DAY.date(), 180, 30, 1234, 0.104, (RepeatGroup(cause, 400, 0.157),), (outcome,)),
    }
    return daily(dau, cause, **contents | fields)


def campaign():
    def phase(first, last, actual):
        days = {"first_day": SALE.first_day + first * ONE_DAY, "last_day": SALE.first_day + last * ONE_DAY}
        if first < 0:
            return Phase(**days, actual=actual)
        lift = {"band": band(18_000), "lift": gap(actual, 18_000), "total_lift": (actual - 18_000) * (last - first + 1)}
        return Phase(**days, actual=actual, lift_range=(actual - 18_540, actual - 17_460), **lift)

    phases = {"before": phase(-28, -1, 17_900), "during": phase(0, 4, 22_500), "after": phase(5, 18, 16_920)}
    effect = EventEffect(metric="revenue", points=points(18_000, first=-45), **phases)
    stay = CohortComparison(SALE.first_day, SALE.last_day, 5200, 9000, (1, 7), (0.22, 0.08), (0.31, 0.14), -0.35, True)
    return quiet(sections=(), events=(SALE,), campaign=Campaign(event=SALE, effects=(effect,), stay=stay))


def named(text):
    """A weekly report with `text` wherever a user's words or data can reach."""
    return weekly(
        replace(DAU, label=text),
        Segment.of({"shop": text}),
        project=text,
        title=text,
        events=(replace(SALE, name=text),),
        failures=(Failure(metric="revenue", reason=text),),
    )


def extreme():
    huge, tiny = Metric("bytes", "Bytes served"), Metric("errors", kind="ratio", unit="percent", good="down")
    zero = Metric("refunds", unit="currency", good="down")
    figures = {
        huge: reading(huge, 1.234e12),
        tiny: reading(tiny, 0.0000123),
        zero: reading(zero, 250, expected=0, previous=0, status="alert"),
    }
    outlooks = (outlook(huge, 1.2e12), outlook(tiny, 0.0000123), outlook(zero, 0))
    return brief(figures, stories=(story(incident(zero, 250, 0)),), outlooks=outlooks)


def crowded(count=500, alerts=30):
    """The last metrics are the ones in trouble, so that showing the first would miss them."""
    metrics = [Metric(f"m{number}", f"Checkouts in shop no. {number:03}") for number in range(count)]
    troubled = metrics[count - alerts :]
    figures = {metric: reading(metric, 1000 + number) for number, metric in enumerate(metrics)}
    figures |= {metric: reading(metric, 500, 1000, status="alert") for metric in troubled}
    return brief(figures, stories=tuple(story(incident(metric, 500, 1000)) for metric in troubled))
