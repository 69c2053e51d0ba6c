"""What a period that is run again needs in order to tell the same news."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("announcements", sa.Column("carrier", sa.Text))
    op.add_column("cursors", sa.Column("period", sa.Text))
    op.add_column("cursors", sa.Column("start", sa.Integer))
