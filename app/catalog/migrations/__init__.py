"""Alembic migrations. Each defines its tables in full and imports nothing from the application.

To change the schema, edit `schema/`, add the next numbered file to `versions/`, and increment
`schema.REVISION`. A test checks that the migrations produce the same tables. The undo journal
stores rows by column position, so a migration that changes a journaled table must rewrite them.
"""
