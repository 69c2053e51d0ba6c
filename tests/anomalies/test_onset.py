"""When an incident began."""

from dataclasses import replace
from datetime import datetime, timedelta

from daybreak.anomalies.assessment import Observation
from daybreak.anomalies.incident import Incident
from daybreak.core.segment import TOTAL


def test_an_hourly_drift_began_with_its_first_bad_hour_and_not_with_the_sum_that_found_it():
    hours = [datetime(2026, 3, 17) + timedelta(hours=hour) for hour in range(6)]
    readings = tuple(Observation(h, value, 12, 5, 20) for h, value in zip(hours, [11, 13, 9, 2, 1, 3], strict=True))
    first, last = hours[0], hours[-1]
    incident = Incident(
        "a", "a", "orders", "hour", TOTAL, "down", True, "drift", first, last, first, TOTAL, readings, (last,), 1
    )
    assert incident.onset == hours[3]
    assert replace(incident, grain="day").onset == first
