from datetime import date

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from daybreak.core.calendar import Calendar, Event
from daybreak.core.panel import Panel
from daybreak.forecast.engine import forecast, replay
from tests.support.series import dates, noisy, panel, usual

CALENDAR = Calendar("US", tuple(Event("sale", date(year, 3, 5), date(year, 3, 19)) for year in (2021, 2022, 2023)))
LENGTHS = {"hour": 500, "day": 900, "week": 170, "month": 50}
quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def stretch(random, steps):
    """Values of one kind. Joined stretches make the engine change its scale, bounds and closures midway."""
    smooth = 200 * (1 + 0.3 * np.sin(steps * 2 * np.pi / 7) + 0.3 * (steps % 30 == 0) + 0.2 * np.sin(steps / 58))
    kinds = [
        noisy(smooth, 0.05, seed=random.integers(99)),
        random.poisson(smooth) * (steps % 7 != 6),
        random.poisson(smooth / 50),
        random.poisson(smooth / 900),
        random.normal(smooth, 150),
        random.beta(smooth, 100),
        np.full(len(steps), random.choice([0, 7, np.nan])),
    ]
    return kinds[random.choice(len(kinds), p=[0.4, *[0.1] * 6])]


@st.composite
def cases(draw):
    """A one-row panel, a mask, and a date to cut them at."""
    grain = draw(st.sampled_from(["day", "day", "day", "hour", "week", "month"]))
    random, length = np.random.default_rng(draw(st.integers(0, 10**6))), LENGTHS[grain]
    parts = np.split(np.arange(length), np.sort(random.integers(length, size=random.integers(3))))
    values = np.concatenate([stretch(random, steps) for steps in parts]) * np.where(
        random.random(length) < 0.01, 9, 1.0
    )
    values[random.random(length) < 0.03] = np.nan
    whole = panel(values, grain)
    if random.random() < 0.25:
        denominators = random.poisson(30, (1, length)).astype(float)
        whole = Panel.ratio(dates(length, grain), values[None], denominators, grain=grain)
    return whole, random.random(length) < 0.02, int(random.integers(1, length))


@quick
@given(cases())
def test_no_later_value_changes_an_earlier_answer(case):
    whole, mask, cut = case
    late = replay(whole, CALENDAR, 30, mask, leads=9)
    early = replay(whole.before(whole.dates[cut]), CALENDAR, 0, mask[:cut], leads=9)
    assert_allclose(early.past.arrays, np.array(late.past.arrays)[..., :cut], rtol=1e-9, atol=1e-9)
    for name in ("errors", "scales", "paths"):
        assert_allclose(getattr(early, name) * 1.0, getattr(late, name)[:, :cut], rtol=1e-6, atol=1e-9, err_msg=name)
    assert_array_equal(early.unlearnt, late.unlearnt[:cut])


@quick
@given(cases())
def test_a_replayed_path_is_the_forecast_that_was_possible_then(case):
    whole, mask, cut = case
    replayed = replay(whole, CALENDAR, 0, mask, leads=40)
    then = forecast(whole.before(whole.dates[cut]), 40, CALENDAR, mask[:cut])
    assert_allclose(replayed.paths[:, cut], then.expected, rtol=1e-6, atol=1e-9)
    assert_allclose(replayed.past.expected[:, cut], then.expected[:, 0], rtol=1e-9, atol=1e-9)
    assert_array_equal(replayed.bands_from(0, cut, 40), np.array(then.arrays)[:, 0])


@quick
@given(cases())
def test_bands_are_finite_and_in_order_once_there_is_a_forecast(case):
    whole, mask, _ = case
    result = replay(whole, CALENDAR, 400, mask)
    ready = np.cumsum(np.isfinite(whole.values[0]) & ~mask) > 24
    for bands, shown in ((result.past, ready), (result.ahead, np.full(400, ready[-1]))):
        ordered = np.concatenate([bands.lo_95, bands.lo_80, bands.expected, bands.hi_80, bands.hi_95])[:, shown]
        assert np.isfinite(ordered).all()
        assert (np.diff(ordered, axis=0) >= 0).all()


def test_no_series_affects_another():
    many = panel(noisy(usual(40), 0.2, rows=130))
    together, alone = replay(many, CALENDAR, 3), replay(many.select(many.segments[-1:]), CALENDAR, 3)
    assert_array_equal(together.errors[-1], alone.errors[0])
    assert_array_equal(together.ahead.hi_95[-1], alone.ahead.hi_95[0])
