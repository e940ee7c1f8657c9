"""Alembic runs this, inside the transaction of the connection that the store hands it."""

from alembic import context

from fieldlift.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
