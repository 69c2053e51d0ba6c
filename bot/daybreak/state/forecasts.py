"""Forecasts as they were issued. Rows are never changed, so hindsight cannot improve the track record."""

from datetime import datetime
from math import isnan

import pandas as pd
from sqlalchemy import Column, Connection, DateTime, Double, Integer, Table, Text, select

from daybreak.core.forecast import COLUMNS
from daybreak.core.metric import Metric
from daybreak.core.segment import Segment
from daybreak.state.database import insert_new, metadata

issued_forecasts = Table(
    "issued_forecasts",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("metric", "definition", "grain", "segment")),
    Column("steps_ahead", Integer, primary_key=True),
    Column("date", DateTime, primary_key=True),
    *(Column(name, Double, nullable=False) for name in COLUMNS),
)


def add_forecast(connection: Connection, metric: Metric, segment: Segment, ahead: pd.DataFrame) -> None:
    """Store `ahead`, a table of `COLUMNS` by date that starts one step after the data. The first one issued stands."""
    identity, dated = (
        _identity(metric, segment),
        zip(ahead.index.to_pydatetime(), ahead[list(COLUMNS)].to_numpy().tolist(), strict=True),
    )
    rows = [
        {**identity, "steps_ahead": steps, "date": date, **dict(zip(COLUMNS, values, strict=True))}
        for steps, (date, values) in enumerate(dated, 1)
        if not isnan(sum(values))
    ]
    insert_new(connection, issued_forecasts, rows)


def next_step_forecasts(connection: Connection, metric: Metric, segment: Segment, since: datetime) -> pd.DataFrame:
    """`COLUMNS` by date, for the dates that were forecast from the date before."""
    columns = issued_forecasts.c
    query = select(*columns["date", *COLUMNS]).filter_by(steps_ahead=1, **_identity(metric, segment))
    rows = connection.execute(query.where(columns.date >= since)).all()
    return pd.DataFrame(rows, columns=["date", *COLUMNS]).set_index("date")


def _identity(metric: Metric, segment: Segment) -> dict[str, str]:
    return {
        "metric": metric.stored_name,
        "definition": metric.definition,
        "grain": metric.grain,
        "segment": segment.key,
    }
