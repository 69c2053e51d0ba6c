from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daybreak.anomalies.explain import explain
from daybreak.anomalies.explain.factors import reconciled, slopes
from daybreak.core.calendar import Calendar
from daybreak.core.formula import evaluate, parse
from tests.support.gaps import DAY, LAST, changed, converted, observed, usual


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=1, max_size=4))
def test_a_factors_part_is_its_mean_effect_over_every_order(pairs):
    actual, expected = np.array(pairs, float).T
    orders, effects = list(permutations(range(len(pairs)))), np.zeros(len(pairs))
    for order in orders:
        values = expected.copy()
        for place in order:
            before, values[place] = values.prod(), actual[place]
            effects[place] += values.prod() - before
    names = "abcd"[: len(pairs)]
    found = slopes(parse(" * ".join(names)), *(dict(zip(names, each, strict=True)) for each in (actual, expected)))
    assert [*found.values()] * (actual - expected) == pytest.approx(effects / len(orders), abs=1e-9)


VALUES = st.fixed_dictionaries(dict.fromkeys("abc", st.floats(1, 100)))


@given(
    st.sampled_from(["a - b - c", "(a - b) / a", "2 * a * b / c", "1 - a / (b + c)", "a * a - -b * c"]), VALUES, VALUES
)
def test_the_parts_of_any_formula_add_up_to_its_change(text, actual, expected):
    formula = parse(text)
    parts = [slope * (actual[name] - expected[name]) for name, slope in slopes(formula, actual, expected).items()]
    assert sum(parts) == pytest.approx(evaluate(formula, actual) - evaluate(formula, expected), abs=1e-8)


def test_forecasts_that_do_not_multiply_to_their_parents_give_way_where_they_are_least_certain():
    found = reconciled(parse("a * b"), {"a": 100, "b": 10}, {"a": 0.01, "b": 0.3}, 800)
    assert (found["a"] * found["b"], found["a"]) == (pytest.approx(800), pytest.approx(100, rel=0.001))


def shop(conversion=1.0, tax=1.0, since=LAST):
    rows = converted(changed(usual().assign(rate=0.1), conversion, "rate", since=since))
    sales = rows.assign(value=40 * rows["value"], per=rows["value"])
    revenue = changed(sales.drop(columns="per"), tax)
    return {
        "visitors": observed(rows.assign(value=rows["per"]).drop(columns="per"), "visitors"),
        "conversion": observed(rows, "conversion"),
        "order_value": observed(sales, "order_value"),
        "revenue": observed(revenue, "revenue", factors=("visitors", "conversion", "order_value")),
    }


def shares(metrics, start=LAST, **options):
    found = explain(metrics, "revenue", start, LAST + DAY, Calendar(), **options)
    assert not found.factors or sum(factor.contribution for factor in found.factors) == pytest.approx(found.gap)
    return {factor.metric: factor.share for factor in found.factors}


@pytest.mark.parametrize("against", ["expected", "last-week"])
@pytest.mark.parametrize("start", [LAST, LAST - 2 * DAY])
@pytest.mark.parametrize("conversion", [0.5, 0])
def test_the_factor_that_fell_takes_the_gap(against, start, conversion):
    found = shares(shop(conversion, since=start), start, against=against)
    assert found == pytest.approx({"visitors": 0, "conversion": 1, "order_value": 0}, abs=0.05)


def test_what_the_factors_do_not_multiply_to_is_shown_apart():
    assert shares(shop(tax=1.5))[None] == pytest.approx(1, abs=0.1)


def test_a_factor_that_could_not_be_read_leaves_the_split_out():
    assert shares({name: metric for name, metric in shop(0.5).items() if name != "visitors"}) == {}


@pytest.mark.parametrize("against", ["expected", "last-week"])
def test_closed_days_on_which_a_factor_is_zero_leave_nothing_over(against):
    metrics = shop(0.5, since=LAST - 8 * DAY)
    is_saturday = metrics["revenue"].total.dates.day_of_week == 5
    for name, closed in (("revenue", np.nan), ("visitors", 0)):
        total = metrics[name].total
        metrics[name] = replace(metrics[name], total=total.of(np.where(is_saturday, closed, total.values)))
    found = shares(metrics, LAST - 7 * DAY, against=against)
    assert found == pytest.approx({"visitors": 0, "conversion": 1, "order_value": 0}, abs=0.05)
