"""The review's figures, each against a count made in pandas from the same simulated rows."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

from daybreak.config.style import StyleSettings
from daybreak.core.calendar import Calendar, FiscalYear
from daybreak.core.errors import ConfigError, InputError
from daybreak.core.metric import Metric
from daybreak.core.period import midnight
from daybreak.core.retention import Retention
from daybreak.core.segment import Segment
from daybreak.dataset.plan import targets_between
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import read_snapshot
from daybreak.render.digest import digest_text
from daybreak.render.pages import report_html
from daybreak.render.report import Report
from daybreak.reporting.compose import compose
from daybreak.reporting.segments import chance_of_difference
from daybreak.service.slack.grammar.periods import Periods
from daybreak.state.runs import claim_of, period_of
from tests.support import briefs
from tests.support.projects import write_project
from tests.support.watching import watch

DAY = pd.Timedelta(days=1)
RETAIL = 'week_start = "sunday"\nfiscal = { first_month = 2, weeks = "4-5-4" }\n'
REGIONS = '[groups.region]\nof = "country"\nvalues = { Europe = ["DE", "F\'R :x"], America = ["US"] }\n'
LOG = """
[activity]
file = "log.parquet"
by = ["country"]
retention = ["d1"]
[metrics.revenue]
value = "amount"
unit = "currency"
"""


@pytest.fixture
def years():
    """To 2024-03-31, so across a leap day and the 53 weeks from 2023-01-29 to 2024-02-03."""
    random, days = np.random.default_rng(5), pd.date_range("2022-01-01", "2024-03-31")
    rows = pd.DataFrame({"date": days.repeat(2), "country": ["US", "GB"] * len(days)})
    rows["visits"] = random.poisson(np.where(rows["date"].dt.day_of_week < 5, 9000, 2000))
    rows["sales"] = random.binomial(rows["visits"], np.where(rows["country"] == "US", 0.1, 0.12))
    rows["members"] = 5000 + np.arange(len(rows))
    return rows


def counted(rows, first, last):
    rows = rows[rows["date"].between(pd.Timestamp(first), pd.Timestamp(last))]
    members = rows.loc[rows["date"] == rows["date"].max(), "members"].sum()
    return {"sales": rows["sales"].sum(), "conversion": rows["sales"].sum() / rows["visits"].sum(), "members": members}


@pytest.mark.parametrize("weeks", [(4, 4, 5), (4, 5, 4), (5, 4, 4)])
@pytest.mark.parametrize("year_end", ["nearest", "last"])
@pytest.mark.parametrize(("first_month", "week_start"), [(1, 0), (2, 6), (10, 3)])
def test_quarters_and_years_of_weeks_are_those_of_pandas(weeks, year_end, first_month, week_start):
    calendar = Calendar(week_start=week_start, fiscal=FiscalYear(first_month, weeks, year_end))
    ends = {"weekday": (week_start - 1) % 7, "startingMonth": (first_month - 2) % 12 + 1, "variation": year_end}
    offsets = {"year": pd.offsets.FY5253(**ends), "quarter": pd.offsets.FY5253Quarter(qtr_with_extra_week=4, **ends)}
    for day in pd.date_range("2019-01-01", "2031-01-01", freq="23D"):
        for interval, offset in offsets.items():
            last = offset.rollforward(day)
            assert calendar.bounds(day, interval) == (last - offset + DAY, last + DAY)
        start, end = calendar.bounds(day, "quarter")
        edges = [start, start + timedelta(weeks=weeks[0]), start + timedelta(weeks=sum(weeks[:2])), end]
        month = calendar.containing(day, "month")
        assert month.start <= day < month.end == edges[edges.index(month.start) + 1]
        assert period_of(claim_of(month), calendar) == month


@pytest.mark.parametrize(
    ("config", "grain", "last", "starts", "last_year"),
    [
        ("", "week", "2024-03-03", ["2024-02-26", "2024-03-01", "2024-01-01", "2024-01-01"], "2023-03-03"),
        ("", "month", "2024-02-29", ["2024-02-26", "2024-02-01", "2024-01-01", "2024-01-01"], "2023-02-28"),
        (
            "fiscal.first_month = 5\n",
            "quarter",
            "2024-01-31",
            ["2024-01-29", "2024-01-01", "2023-11-01", "2023-05-01"],
            "2023-01-31",
        ),
        (RETAIL, "quarter", "2024-02-03", ["2024-01-28", "2023-12-31", "2023-10-29", "2023-01-29"], None),
        (RETAIL, "month", "2024-03-02", ["2024-02-25", "2024-02-04", "2024-02-04", "2024-02-04"], None),
    ],
)
def test_figures_to_date_equal_a_count_of_the_rows(years, brief_of, config, grain, last, starts, last_year):
    brief = brief_of(years, f'period = "{grain}"\nsections = ["trends"]', config, date.fromisoformat(last))
    own_start = starts[["week", "month", "quarter"].index(grain)]
    assert (str(brief.period.first_day), str(brief.period.last_day)) == (own_start, last)
    assert {r.metric: r.actual for r in brief.readings} == pytest.approx(counted(years, own_start, last))
    assert len(brief.trends) == 3
    for trend in brief.trends:
        assert [str(figure.first_day) for figure in trend.to_date] == starts
        for figure, start in zip(trend.to_date, map(pd.Timestamp, starts), strict=True):
            before = [start - 364 * DAY, pd.Timestamp(last) - 364 * DAY]
            if last_year and figure.interval != "week":
                before = [start - pd.DateOffset(years=1), last_year]
            assert figure.actual == pytest.approx(counted(years, start, last)[trend.metric])
            assert figure.against_last_year.reference == pytest.approx(counted(years, *before)[trend.metric])
        for points, past in ((trend.weeks, 6), (trend.months, 12)):
            expected = [counted(years, p.period.first_day, p.period.last_day)[trend.metric] for p in points[:past]]
            assert [point.value for point in points[:past]] == pytest.approx(expected)
            assert all(point.value is None and point.band for point in points[past:])


def test_a_total_that_lacks_a_day_says_so_and_is_compared_with_nothing(years, brief_of):
    rows = years[years["date"] != "2024-01-17"]
    target = 'targets = [{ metric = "sales", every = "month", value = 50000 }]\n'
    brief = brief_of(rows, 'period = "week"\nsections = ["trends"]\nmetrics = ["sales"]', target, date(2024, 3, 10))
    _, month, quarter, _ = brief.trends[0].to_date
    assert month.against_plan and month.against_last_year and not month.lost_dates
    assert (quarter.lost_dates, quarter.against_plan, quarter.against_last_year) == (1, None, None)
    assert quarter.actual == counted(rows, "2024-01-01", "2024-03-10")["sales"]
    assert [point.period.start.month for point in brief.trends[0].months if point.is_short] == [1]
    assert "The quarter lacks 1 day" in report_html(brief, StyleSettings())


def test_a_plan_file_gives_targets_and_is_spread_by_weekday(years, brief_of, tmp_path):
    (tmp_path / "plan.csv").write_text(
        'date,sales\n2024-01-31,"48,000"\n2024-02-29,40000\n2024-03-31,47000\n2024-04-30,\n'
    )
    config = """targets = [
        { metric = "sales", every = "month", file = "plan.csv", decimal = "." },
        { metric = "conversion", every = "quarter", value = 0.1 },
    ]\n"""
    brief = brief_of(years, 'period = "week"', config, date(2024, 3, 3))
    goals = [(t.target.value, str(t.target.last_day), t.state) for t in brief.targets]
    assert goals[:2] == [(40000, "2024-02-29", "met"), (47000, "2024-03-31", "open")]
    daily = years.groupby("date")["sales"].sum()

    def planned(month, value):
        days = pd.date_range(month, periods=pd.Timestamp(month).days_in_month)
        year = daily[days[0] - 364 * DAY : days[0] - DAY]
        weights = pd.Series(days.day_of_week.map(year.groupby(year.index.day_of_week).mean()), days)
        return value * weights / weights.sum()

    plan = pd.concat([planned("2024-01-01", 48000), planned("2024-02-01", 40000), planned("2024-03-01", 47000)])
    trends = {trend.metric: trend for trend in brief.trends}
    for figure in trends["sales"].to_date:
        assert figure.against_plan.reference == pytest.approx(plan[str(figure.first_day) : "2024-03-03"].sum())
    assert [point.target for point in trends["sales"].months[-4:]] == pytest.approx([48000, 40000, 47000, None])
    assert [figure.against_plan.reference for figure in trends["conversion"].to_date] == pytest.approx([0.1] * 4)
    assert brief.highlights[0].metric == brief.readings[0].metric == "sales"

    (table,) = brief.segment_tables
    for row in table.rows:
        own = years[(years["country"] == row.segment[0][1]) & years["date"].between("2024-02-05", "2024-03-03")]
        sales, visits = own["sales"].sum(), own["visits"].sum()
        assert (row.figures[0].value, row.figures[1].value, row.figures[1].size) == (sales, sales / visits, visits)
        assert (row.figures[1].against_rest.difference > 0) == (row.segment[0][1] == "GB")
    page = report_html(brief, StyleSettings())
    assert page.index("What changed most") < page.index("Targets") < page.index("vs plan") < page.index("By country")


def test_a_plan_names_months_of_weeks_by_their_first_dates_and_refuses_two_rows_for_one(tmp_path):
    config = RETAIL + 'targets = [{ metric = "revenue", every = "month", file = "plan.csv" }]\n' + LOG
    settings, day = write_project(tmp_path, config).settings, date(2024, 4, 2)
    (tmp_path / "plan.csv").write_text("date,revenue\n2024-02-01,1\n2024-03-01,2\n")
    (march,) = targets_between(settings.targets[0], settings.calendar, day, day)
    assert (march.value, march.first_day, march.last_day) == (2, date(2024, 3, 3), date(2024, 4, 6))
    (tmp_path / "plan.csv").write_text("date,revenue\n2024-03-04,1\n2024-04-02,2\n")
    with pytest.raises(InputError, match="two rows for the month from 2024-03-03"):
        targets_between(settings.targets[0], settings.calendar, day, day)
    (tmp_path / "plan.csv").write_text("date,revenue\n2024-03-04,\n2024-04-02,\n")
    with pytest.raises(InputError, match="no value in its column 'revenue'"):
        targets_between(settings.targets[0], settings.calendar, day, day)


def test_a_plan_that_cannot_be_read_is_named_and_holds_nothing_back(shop, brief_of):
    brief = brief_of(
        shop, 'sections = ["targets"]', 'targets = [{ metric = "sales", every = "week", file = "no.csv" }]\n'
    )
    assert "The plan for Sales could not be read" in digest_text(brief, StyleSettings())


@pytest.mark.parametrize(
    ("config", "report", "message"),
    [
        ('targets = [{ metric = "dau", value = 1 }]\n', "", "set a deadline"),
        ('targets = [{ metric = "dau", file = "p.csv" }]\n', "", "what each row of the plan covers"),
        ('groups.region = { of = "city", values = { A = ["x"] } }\n', "", "groups.region.of: 'city' is not known"),
        ('groups.region = { of = "country", values = { A = ["x"], B = ["x"] } }\n', "", "'x' is in both A and B"),
        (RETAIL, 'period = "month"\nschedule = "0 9 1 * *"', r'would miss some.*"0 9 \* \* 0"'),
    ],
)
def test_mistakes_are_named(tmp_path, config, report, message):
    with pytest.raises(ConfigError, match=message):
        write_project(tmp_path, config + LOG, report=report)


def test_a_region_counts_each_user_once_and_its_report_names_what_it_leaves_out(tmp_path):
    random, size = np.random.default_rng(2), 9000
    log = pd.DataFrame({"user_id": random.integers(600, size=size), "amount": random.integers(1, 50, size=size)})
    log["ts"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(63 * 86400, size=size), "s")
    log["country"] = random.choice(np.array(["DE", "F'R :x", "US", "JP", None]), size)
    log["date"] = log["ts"].dt.floor("D")
    log.to_parquet(tmp_path / "log.parquet")
    rows = log.groupby(["date", "country"], dropna=False)["amount"].sum().rename("value").reset_index()
    rows.to_parquet(tmp_path / "rows.parquet")
    rows.groupby("date")["value"].sum().to_csv(tmp_path / "costs.csv")
    others = '[metrics.takings]\nfile = "rows.parquet"\nby = ["country"]\n[metrics.costs]\nfile = "costs.csv"\n'
    report = 'period = "week"\nsegment = { region = "Europe" }\nsections = ["metrics"]'
    project = write_project(tmp_path, LOG + REGIONS + others, report=report)
    snapshot = read_snapshot(project, datetime(2024, 3, 4), keep=False)
    dataset = project_dataset(project, snapshot)

    for region, countries in {"Europe": ["DE", "F'R :x"], "America": ["US"], "(other)": ["JP"], None: []}.items():
        segment, own = (
            Segment.of({"region": region}),
            log[log["country"].isin(countries) if region else log["country"].isna()],
        )
        assert (
            dataset.series("dau", segment).panel.values[0].tolist() == own.groupby("date")["user_id"].nunique().tolist()
        )
        february = dataset.metrics["dau"].periods["month"].series(segment)["2024-02-01"]
        assert february == own.loc[own["ts"].dt.month == 2, "user_id"].nunique()
        for name in ("revenue", "takings"):
            assert (
                dataset.series(name, segment).panel.values[0].tolist() == own.groupby("date")["amount"].sum().tolist()
            )

    week = project.settings.calendar.last_complete(midnight(date(2024, 3, 4)), "week")
    brief = compose(project, "report", week, watch(project, snapshot, live=False))
    europe = log[log["country"].isin(["DE", "F'R :x"]) & (log["ts"] >= "2024-02-26")]
    assert next(r.actual for r in brief.readings if r.metric == "wau") == europe["user_id"].nunique()
    assert (brief.readings[0].metric, brief.readings[-1].metric) == ("revenue", "stickiness")
    assert "Left out, with no split by region: Costs" in digest_text(brief, StyleSettings())


def test_retention_gets_fishers_test():
    metric = Metric("retention_d1", kind="ratio", unit="percent", retention=Retention("day", 1))
    for back, size, all_back, all_size in [(3, 40, 300, 1000), (5200, 50_000, 100_000, 1_000_000), (0, 2, 5, 9)]:
        law = hypergeom(all_size, all_back, size)
        found = chance_of_difference(
            metric, np.array([[back], [size]], float), np.array([[all_back], [all_size]], float)
        )
        assert found == pytest.approx(min(1, 2 * law.cdf(back), 2 * law.sf(back - 1)), rel=1e-6)


def test_a_rate_whose_users_repeat_is_marked_by_chance_no_more_than_stated():
    """Each simulated user counts ten times alike, which a test of the counts alone takes for ten users."""
    random, metric = np.random.default_rng(0), Metric("conversion", kind="ratio", unit="percent")

    def share_marked(rate):
        def draw(rate):
            return 10.0 * np.array([random.binomial(40, rate, 28), np.full(28, 40)])

        return np.mean([chance_of_difference(metric, own := draw(rate), own + draw(0.2)) < 0.05 for _ in range(400)])

    assert share_marked(0.2) < 0.08
    assert share_marked(0.28) > 0.9


def test_a_campaign_review_charts_money_and_not_the_echoes_of_dau():
    brief = briefs.campaign()
    (clear,) = brief.campaign.effects
    unclear = clear.model_copy(update={"during": clear.before})
    others = {name: Metric(name, kind="distinct", alerts=name == "dau") for name in ("wau", "mau", "dau")}
    effects = (*(clear.model_copy(update={"metric": name}) for name in others), unclear)
    campaign = brief.campaign.model_copy(update={"effects": effects})
    report = Report(brief.model_copy(update={"campaign": campaign, "metrics": brief.metrics | others}), StyleSettings())
    assert [effect.metric for effect in report.told_effects] == ["dau", "revenue"]


def test_a_question_means_the_fiscal_quarter():
    periods = Periods(date(2024, 2, 20), Calendar(week_start=6, fiscal=FiscalYear(2, (4, 5, 4))))
    assert [str(days) for days in periods.read("last quarter")] == ["2023-10-29..2024-02-03"]


def test_a_monthly_metric_keeps_calendar_months_in_a_year_of_weeks(years, brief_of, tmp_path):
    pd.Series(900, pd.date_range("2022-01-01", "2024-02-01", freq="MS", name="date"), name="value").to_csv(
        tmp_path / "m.csv"
    )
    config = RETAIL + 'targets = [{ metric = "fees", every = "month", value = 800 }]\n[metrics.fees]\nfile = "m.csv"\n'
    report = 'period = "month"\nmetrics = ["fees"]\nsections = ["targets", "trends"]'
    brief = brief_of(years, report, config, date(2024, 3, 2))
    assert (brief.targets[0].target.first_day, brief.targets[0].state) == (date(2024, 2, 1), "met")
    assert (brief.trends[0].to_date[0].actual, brief.trends[0].to_date[0].against_plan.reference) == pytest.approx(
        (900, 800)
    )


def test_a_weekly_metric_is_not_late_for_a_month_whose_last_week_is_not_over(years, brief_of, tmp_path):
    weeks = pd.date_range("2023-01-02", "2024-02-19", freq="7D", name="date")
    pd.Series(900, weeks, name="value").to_csv(tmp_path / "w.csv")
    report = 'period = "month"\nmetrics = ["fees"]\nsections = ["metrics"]'
    brief = brief_of(years, report, '[metrics.fees]\nfile = "w.csv"\n', date(2024, 2, 29))
    assert (brief.verdict, brief.readings[0].period.first_day) == ("calm", date(2024, 1, 1))


@pytest.mark.parametrize("is_closed", [False, True])
def test_no_sentence_is_about_the_forecast_for_a_closed_saturday(tmp_path, is_closed):
    random, size = np.random.default_rng(4), 12_000
    times = pd.Timestamp("2023-11-06") + pd.to_timedelta(random.integers(119 * 86400, size=size), "s")
    log = pd.DataFrame({"user_id": random.integers(2000, size=size), "ts": times})
    log[(times.day_of_week != 5) | (not is_closed)].to_parquet(tmp_path / "log.parquet")
    report = 'period = "week"\nmetrics = ["dau"]\nsections = ["outlook"]'
    project, end = write_project(tmp_path, '[activity]\nfile = "log.parquet"', report=report), datetime(2024, 3, 4)
    evaluation = watch(project, read_snapshot(project, end, keep=False), live=False)
    change = compose(project, "report", project.settings.calendar.last_complete(end, "week"), evaluation).outlook_change
    assert (change and f"{change.day:%A}") == (None if is_closed else "Saturday")


@pytest.mark.parametrize("share", [1, 0.6])
def test_a_months_move_gets_a_cause_only_if_it_missed_its_forecast(years, brief_of, share):
    is_hit = (years["date"] >= "2024-03-01") & (years["country"] == "US")
    years["sales"] = years["sales"].mask(is_hit, (years["sales"] * share).round())
    brief = brief_of(years, 'period = "month"\nmetrics = ["sales"]\nsections = ["highlights"]', as_of=date(2024, 3, 31))
    lead = brief.highlights[0]
    assert bool(lead.explanation or lead.incident) == (share < 1)
    assert ("The forecast made beforehand" in report_html(brief, StyleSettings())) == (share == 1)
