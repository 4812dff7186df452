"""Open a catalog file: create it, or validate it and migrate its schema."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection
lazy from alembic.command import upgrade
lazy from alembic.config import Config
lazy from filelock import FileLock

from app.catalog.database.connection import (
    Catalog,
    DamagedCatalogError,
    NewerCatalogError,
    open_connection,
    translate_errors,
)
from app.catalog.database.location import check_local_drive, get_database_files
from app.catalog.schema import REVISION, metadata
from engine.system.atomic_write import replace_atomically
from engine.system.temporary_files import remove_stale_temporary_files

MIGRATIONS_DIRECTORY = Path(__file__).parent.with_name("migrations")


def open_catalog(path: Path, before_migration: Callable[[], object]) -> Catalog:
    """Open or create the catalog at `path`. Call `before_migration` if its schema is outdated."""
    check_local_drive(path)
    if not path.exists():
        _create_catalog(path)
    if read_revision(path) != REVISION:
        before_migration()
        with closing(Catalog(path, foreign_keys=False)) as catalog, catalog.write() as connection:
            run_migrations(connection)
    return Catalog(path)


def read_revision(path: Path) -> str:
    """Return the schema revision. Raise unless `path` is a catalog that this version can open."""
    with translate_errors(path), closing(open_connection(path)) as connection:
        tables = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'")
        row = tables.fetchall() and connection.execute("SELECT * FROM alembic_version").fetchone()
    if not row:
        raise DamagedCatalogError.from_reason(path, "it is empty, or is not a Tagwright catalog")
    (revision,) = row
    # Revisions are zero-padded numbers, so string order is numeric order.
    if revision > REVISION:
        raise NewerCatalogError(
            f"The catalog {path} was created by a newer Tagwright. Upgrade Tagwright to open it."
        )
    return revision


def run_migrations(connection: Connection) -> None:
    """Run all pending migrations atomically, inside the transaction of `connection`."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    upgrade(config, "head")


def _create_catalog(path: Path) -> None:
    """Create the catalog atomically, so that a file without tables always indicates corruption."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return
        # SQLite would apply the journal of a deleted catalog to the new one.
        for stale_path in get_database_files(path):
            stale_path.unlink(missing_ok=True)
        remove_stale_temporary_files(path.parent)
        with replace_atomically(path) as temporary_path:
            with closing(Catalog(temporary_path)) as catalog, catalog.write() as connection:
                metadata.create_all(connection, checkfirst=False)
                connection.exec_driver_sql(
                    "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"
                )
                connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (REVISION,))
            with translate_errors(path), closing(open_connection(temporary_path)) as raw_connection:
                raw_connection.execute("PRAGMA journal_mode = WAL").fetchall()
