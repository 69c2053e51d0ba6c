"""A count of each message's attempts whose outcome is unknown."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("outbox", sa.Column("doubts", sa.Integer, nullable=False, server_default="0"))
