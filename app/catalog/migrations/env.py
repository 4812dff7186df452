"""Alembic environment: uses the connection supplied by `initialization.run_migrations`."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
