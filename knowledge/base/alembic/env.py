"""Alembic's entry point: run migrations on the connection that Database.migrate hands over."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
