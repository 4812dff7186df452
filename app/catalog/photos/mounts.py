"""The directories inside a root that are links or mount points, and so can go offline."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from app.catalog.database.bulk_sql import insert_rows
from app.catalog.schema import encode_file_name, mounts, roots


class Mount(NamedTuple):
    """A row of `schema.mounts`. `path` is relative to the root."""

    root_id: int
    path: str
    volume: str | None
    is_link: bool


def list_mounts(connection: Connection) -> list[Mount]:
    """Return all mounts. One that contains another comes first."""
    query = select(*mounts.c[Mount._fields])
    return sorted(map(Mount._make, connection.execute(query)), key=lambda mount: len(mount.path))


def add_mounts(connection: Connection, new_mounts: Iterable[Mount]) -> None:
    """Insert `new_mounts`, except those that are stored or whose root has been deleted."""
    root_ids = set(connection.scalars(select(roots.c.id)))
    rows = (
        (mount.root_id, encode_file_name(mount.path), mount.volume, mount.is_link)
        for mount in new_mounts
        if mount.root_id in root_ids
    )
    insert_rows(connection, mounts, Mount._fields, rows, "IGNORE")


def set_mount_volume(connection: Connection, mount: Mount, volume: str) -> None:
    conditions = mounts.c.root_id == mount.root_id, mounts.c.path == mount.path
    connection.execute(update(mounts).where(*conditions).values(volume=volume))


def delete_mount(connection: Connection, mount: Mount) -> None:
    conditions = mounts.c.root_id == mount.root_id, mounts.c.path == mount.path
    connection.execute(delete(mounts).where(*conditions))


def get_split_root_ids(connection: Connection) -> set[int]:
    """Return the roots that were split off another root because their drive was unplugged."""
    return set(connection.scalars(select(mounts.c.root_id).where(mounts.c.path == "")))
