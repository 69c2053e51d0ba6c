"""Alembic runs this on the connection that `open_state` has locked."""

from alembic import context

from daybreak.state.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
