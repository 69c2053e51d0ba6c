"""Explanations that go down the tree, on a simulated shop."""

import json
from datetime import datetime

import pytest

from daybreak.analyses.explain import why
from daybreak.anomalies.explain import explain
from daybreak.brief.model import Brief
from daybreak.core.explanation import Cost, walk
from daybreak.core.metric import Metric
from daybreak.core.segment import Segment
from daybreak.core.tree import split_of, top_of, tree_of
from daybreak.render.digest import digest_text
from daybreak.render.pages import report_html
from tests.support.projects import write_project
from tests.support.trees import CONFIG, DAY, END, METRICS, REPORT, Fault, brief_of, shop

ANDROID_US = {"platform": "Android", "country": "US"}
PAYMENTS = Fault("payment", 0.1, ANDROID_US)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    reports = {
        "daily": REPORT,
        "short": 'metrics = ["revenue", "checkout"]',
        "step": 'metrics = ["revenue", "checkout_payment"]',
        "product": 'metrics = ["checkout"]',
        "weekly": f'period = "week"\nsections = ["tree", "funnels"]\n{REPORT}',
    }
    return write_project(tmp_path_factory.mktemp("shop"), CONFIG, **reports)


@pytest.fixture(scope="module")
def failing(project):
    return shop(project, PAYMENTS)


def usual_revenue(dataset, **segment):
    return dataset.series("revenue", Segment.of(segment)).panel.values[0, -8:-1].mean()


def explained(dataset, name="revenue", days=1, **options):
    return explain(dataset.metrics, name, END - days * DAY, END, dataset.calendar, **options)


def shape(node):
    return {child.key: shape(child) for child in node.children}


def formulas(*totals, **texts):
    metrics = {name: Metric(name, unit="currency" if name in ("revenue", "profit") else "number") for name in totals}
    return metrics | {name: Metric(name, kind="ratio", formula=text) for name, text in texts.items()}


def test_quotients_and_a_funnel_imply_the_tree_from_revenue_to_each_step(failing):
    metrics = {name: observed.metric for name, observed in failing.metrics.items()}
    steps = {name: {} for name in METRICS if name.startswith("checkout_")}
    conversion = {"entry dau": {}, "checkout": steps, "per_conversion buyers": {}}
    purchases = {"buyers": {"dau": {}, "conversion": conversion}, "orders_per_buyer": {}}
    assert shape(tree_of("revenue", metrics)) == {"purchases": purchases, "order_value": {}}
    assert {top_of(name, metrics) for name in METRICS} == {"revenue"}


def test_of_two_inferred_splits_the_one_that_reaches_further_is_taken():
    metrics = formulas("revenue", "spend", "orders", "visits", roas="revenue / spend", aov="revenue * 1.0 / orders")
    metrics |= formulas(rate="100 * orders / visits")
    assert shape(tree_of("revenue", metrics)) == {"orders": {"visits": {}, "rate": {}}, "aov": {}}
    assert shape(split_of("roas", metrics)) == {"revenue": {}, "spend": {}}


def test_identities_that_lead_back_to_a_metric_end_there():
    metrics = formulas("a", "b", a_per_b="a / b", b_per_a="b / a")
    assert shape(tree_of("a", metrics)) == {"b": {}, "a_per_b": {}}


@pytest.mark.parametrize("against", ["expected", "last-week"])
@pytest.mark.parametrize(("name", "days"), [("revenue", 1), ("revenue", 5), ("buyers", 3), ("checkout", 3)])
def test_contributions_add_up_at_every_level_with_nothing_left_over(failing, name, days, against):
    found = explained(failing, name, days, against=against)
    factors = [path[-1] for path in walk(found.factors)]
    assert "checkout_payment" in [factor.name for factor in factors] and all(factor.metric for factor in factors)
    for gap, parts in [(found.gap, found.factors), *((f.contribution, f.factors) for f in factors if f.factors)]:
        assert sum(part.contribution for part in parts) == pytest.approx(gap, rel=1e-9)
    assert json.loads(json.dumps(found.to_dict()))["factors"][0]["contribution"] == found.factors[0].contribution


@pytest.mark.parametrize(
    ("fault", "factor"),
    [
        (PAYMENTS, "checkout_payment"),
        (Fault("add_to_cart", 0.0, {"country": "GB"}), "checkout_add_to_cart"),
        (Fault("order_value", 0.3, {"platform": "iOS"}), "order_value"),
        (Fault("dau", 0.2, ANDROID_US), "dau"),
    ],
)
def test_the_factor_and_the_segment_that_fell_are_named(project, fault, factor):
    found = explained(shop(project, fault))
    assert (found.main_factor.name, found.main_factor.segments) == (factor, (Segment.of(fault.segment),))
    assert [dict(cause.segment) for cause in found.causes] == [fault.segment]
    assert found.causes[0].contribution + found.rest == pytest.approx(found.gap)


def test_with_no_users_at_all_no_rate_is_blamed(project):
    found = explained(shop(project, Fault("dau", 0.0)))
    assert (found.actual, found.main_factor.name, found.main_factor.share) == (0, "dau", pytest.approx(1))


def test_one_cause_is_one_story_led_by_revenue_and_told_once(project, failing):
    brief = brief_of(project, failing)
    (story,) = brief.stories
    assert story.incidents[0].metric == "revenue" and len(story.incidents) > 3
    assert {incident.group for incident in story.incidents} == {story.incidents[0].id}
    assert story.incidents[0].cost == Cost(
        "revenue", pytest.approx(-0.9 * usual_revenue(failing, **ANDROID_US), rel=0.3)
    )
    text = digest_text(brief, project.settings.style)
    assert " lost so far. Checkout explains " in text and ", at the payment step, on Android in the US." in text
    assert text.count("Android") == 1 and "Moving with it" not in text
    assert Brief.model_validate_json(brief.model_dump_json()) == brief


def test_revenue_joins_and_leads_the_story_of_a_step_that_alerted_days_before(project):
    dataset = shop(project, Fault("payment", 0.94, days=4), Fault("payment", 0.4))
    (story,) = brief_of(project, dataset, "step").stories
    step = story.incidents[-1]
    assert [(i.metric, i.opened, i.group) for i in story.incidents] == [
        ("revenue", END - DAY, step.id),
        ("checkout_payment", END - 4 * DAY, step.id),
    ]


def test_stories_are_ranked_by_money_and_not_by_how_far_they_fell(project):
    small, large = Fault("payment", 0.05, {"country": "JP", "platform": "Web"}), Fault("dau", 0.6, ANDROID_US)
    first, second = (story.incidents[0] for story in brief_of(project, shop(project, small, large)).stories)
    assert abs(first.headline.change) < abs(second.headline.change)
    assert first.cost.amount < second.cost.amount < 0


def test_a_step_whose_tracking_broke_has_cost_no_money(project):
    dataset = shop(project, Fault("tracking", 0.3))
    (story,) = brief_of(project, dataset).stories
    lead = story.incidents[0]
    assert (lead.metric, lead.explanation.main_factor.step) == ("checkout", "payment")
    assert abs(lead.cost.amount if lead.cost else 0) < 0.07 * usual_revenue(dataset)


def test_a_report_skips_the_metrics_that_it_does_not_show(project, failing):
    brief = brief_of(project, failing, "short")
    found = brief.stories[0].incidents[0].explanation
    assert [factor.metric for factor in found.factors] == ["checkout", None]
    assert sum(factor.contribution for factor in found.factors) == pytest.approx(found.gap)
    assert "at the payment step, on Android in the US" in digest_text(brief, project.settings.style)
    assert not any(name in found.to_frame().to_string() for name in ("buyers", "order_value", "dau", "conversion"))


def test_money_is_not_told_to_those_who_do_not_see_it(project, failing):
    brief = brief_of(project, failing, "product")
    assert "payment" in (text := digest_text(brief, project.settings.style).lower()) and "$" not in text
    assert "revenue" not in brief.model_dump_json()
    assert why(project, failing, "revenue", permitted=["revenue"]).factors == ()


def test_a_quotient_gives_its_two_parts_and_blames_neither(failing):
    found = explained(failing, "orders_per_buyer", days=2)
    purchases = failing.metrics["purchases"].total.values[0, -2:].sum()
    assert (found.main_factor, found.factors[0].metric) == (None, "purchases")
    assert found.factors[0].actual == pytest.approx(purchases)


def test_the_weekly_report_draws_the_tree_and_the_funnel(project):
    dataset = shop(project, Fault("payment", 0.5, days=10))
    brief, week = brief_of(project, dataset, "weekly"), slice(datetime(2026, 6, 15), datetime(2026, 6, 21))
    revenue, rate = dataset.metrics["revenue"].total.series(), dataset.metrics["checkout_payment"].total
    assert (brief.tree.actual, brief.tree.against) == (pytest.approx(revenue[week].sum()), "last-week")
    assert brief.tree.main_factor.step == "payment"
    payment = brief.funnels[0].steps[3]
    assert (payment.name, payment.users) == ("payment", rate.of(rate.numerators).series()[week].sum())
    assert payment.against_previous.change == pytest.approx(-0.5, abs=0.03)
    page = report_html(brief, project.settings.style)
    assert all(words in page for words in ("What moved Revenue", "Payment step", f"Payment: {payment.users:,.0f}"))
