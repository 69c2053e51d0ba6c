"""Whose state this is, who may read a note, and what a series keeps when a credential in its query is rotated."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "identity",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("replaces_lost_state", sa.Boolean, nullable=False),
    )
    op.create_table(
        "definitions",
        sa.Column("metric", sa.Text, primary_key=True),
        sa.Column("as_written", sa.Text, nullable=False),
        sa.Column("definition", sa.Text, nullable=False),
    )
    op.add_column("notes", sa.Column("channel", sa.Text))
    op.add_column("notes", sa.Column("removed_by", sa.Text))
    op.add_column("mutes", sa.Column("made_at", sa.DateTime))
