from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daybreak.anomalies.explain import explain
from daybreak.anomalies.explain.factors import shapley
from daybreak.core.calendar import Calendar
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
    assert shapley(actual, expected) == pytest.approx(effects / len(orders), abs=1e-9)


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
