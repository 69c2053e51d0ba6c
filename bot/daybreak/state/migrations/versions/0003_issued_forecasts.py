"""Forecasts as they were issued."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "issued_forecasts",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("metric", "definition", "grain", "segment")),
        sa.Column("steps_ahead", sa.Integer, primary_key=True),
        sa.Column("date", sa.DateTime, primary_key=True),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("forecast", "lo_80", "hi_80", "lo_95", "hi_95")),
    )
