from datetime import datetime

import pandas as pd
from pytest import approx

from daybreak.core.metric import Metric
from daybreak.core.segment import TOTAL
from daybreak.reporting.record import accuracy
from daybreak.state.database import open_state
from daybreak.state.forecasts import add_forecast, next_step_forecasts

DAYS = pd.date_range("2026-01-01", periods=60)
ACTUALS = pd.Series(range(100, 160), DAYS, dtype=float)
END = datetime(2026, 3, 2)


def forecasts(miss, days=DAYS):
    expected = ACTUALS[days] + miss
    edges = {"lo_80": -2, "hi_80": 2, "lo_95": -4, "hi_95": 4}
    return pd.DataFrame({"forecast": expected} | {name: expected + offset for name, offset in edges.items()})


def test_the_record_is_the_backtest_until_enough_forecasts_have_been_issued():
    young = accuracy("dau", ACTUALS, forecasts(3, DAYS[-27:]), forecasts(1), END)
    assert (young.source, young.days, young.inside_80) == ("backtest", 60, 1)

    grown = accuracy("dau", ACTUALS, forecasts(3, DAYS[-28:]), forecasts(1), END)
    assert (grown.source, grown.days, grown.inside_80, grown.inside_95) == ("issued", 28, 0, 1)
    assert grown.error == approx(3 / ACTUALS[-28:].mean())
    assert grown.gain == approx(1 - 3 / 7)


def test_an_issued_forecast_is_never_replaced_and_belongs_to_one_definition(tmp_path):
    metric = Metric("dau", definition="first")
    with open_state(f"sqlite:///{tmp_path / 'state.sqlite'}").begin() as connection:
        add_forecast(connection, metric, TOTAL, forecasts(3, DAYS[:2]))
        add_forecast(connection, metric, TOTAL, forecasts(0, DAYS[:2]))
        stored = next_step_forecasts(connection, metric, TOTAL, DAYS[0])
        redefined = next_step_forecasts(connection, Metric("dau", definition="second"), TOTAL, DAYS[0])
    assert stored["forecast"].to_dict() == {DAYS[0]: 103}
    assert redefined.empty
