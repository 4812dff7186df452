"""Queries for display: photo rows by id, photo ids by path, and the directory tree."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from operator import add
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, LargeBinary, cast, func, select

from app.catalog.database.bulk_sql import fetch_mapping, is_in
from app.catalog.schema import (
    compute_name_sort_key,
    folders,
    photo_metadata,
    photos,
    reviews,
    roots,
    videos,
)
from app.path_normalization import FileNameIndex, canonicalize_path
from engine.decoding.file_types import is_video


class PhotoRow(NamedTuple):
    id: int
    path: str
    content_hash: str
    width: int | None
    height: int | None
    capture_time: str | None
    size: int
    missing: bool
    offline: bool
    reviewed: bool
    #: A model has scored the photo, though not necessarily the current model.
    tagged: bool
    #: The paths of the files that are paired with the photo: RAW files, and a Live Photo's clip.
    paired_paths: tuple[str, ...]
    #: 0 if the photo has no rating.
    rating: int = 0
    flag: str | None = None
    label: str | None = None
    #: In seconds. None for a still.
    duration: float | None = None

    @property
    def is_video(self) -> bool:
        return self.duration is not None

    @property
    def live_clip_path(self) -> str | None:
        return next(filter(is_video, self.paired_paths), None)


@dataclass(slots=True)
class DirectoryNode:
    name: str
    path: str
    root_id: int
    offline: bool
    #: Includes the photos in subdirectories.
    photo_count: int = 0
    children: list[DirectoryNode] = field(default_factory=list)


def get_directory_paths(
    connection: Connection, directory_ids: Collection[int] | None = None
) -> dict[int, str]:
    """Return absolute paths by directory id, with the directories of offline roots first."""
    query = select(folders.c.id, roots.c.path, folders.c.path).join_from(folders, roots)
    if directory_ids is not None:
        query = query.where(is_in(folders.c.id, directory_ids))
    rows = connection.execute(query.order_by(roots.c.offline.desc()))
    return {
        directory_id: join_path(root_path, path.replace("/", os.sep)) if path else root_path
        for directory_id, root_path, path in rows
    }


def join_path(directory: str, name: str) -> str:
    """Append `name` to `directory`. Several times faster than `pathlib`, for a million paths."""
    return directory + name if directory.endswith(os.sep) else directory + os.sep + name


def get_offline_directory_ids(connection: Connection) -> set[int]:
    return set(connection.scalars(select(folders.c.id).join(roots).where(roots.c.offline)))


def get_shadowed_directory_ids(connection: Connection) -> set[int]:
    """Return the offline directories whose paths currently belong to another volume."""
    if not (offline_ids := get_offline_directory_ids(connection)):
        return set()
    paths = get_directory_paths(connection)
    online_paths = {path for directory_id, path in paths.items() if directory_id not in offline_ids}
    return {directory_id for directory_id in offline_ids if paths[directory_id] in online_paths}


def get_photo_rows(connection: Connection, photo_ids: Sequence[int]) -> list[PhotoRow]:
    """Return the rows of `photo_ids` in the given order. Skip ids that are not in the catalog."""
    photo = photos.c
    query = select(photo.id, photo.folder_id, photo.name, photo.stamp_id, photo.content)
    query = query.add_columns(photo.width, photo.height, photo.taken, photo.size, photo.missing)
    query = query.add_columns(*photo_metadata.c["rating", "flag", "label"], videos.c.duration)
    query = query.outerjoin_from(photos, photo_metadata).outerjoin_from(photos, videos)
    rows = connection.execute(query.where(is_in(photo.id, photo_ids))).all()
    raw_rows = connection.execute(
        select(photo.primary_id, photo.folder_id, photo.name).where(
            is_in(photo.primary_id, photo_ids), ~photo.missing
        )
    ).all()
    directory_paths = get_directory_paths(connection, {row.folder_id for row in (*rows, *raw_rows)})
    offline_directory_ids = get_offline_directory_ids(connection)
    reviewed_query = select(reviews.c.photo_id).where(is_in(reviews.c.photo_id, photo_ids))
    reviewed_ids = set(connection.scalars(reviewed_query))
    paired_paths: dict[int, tuple[str, ...]] = defaultdict(tuple)
    for primary_id, directory_id, name in raw_rows:
        paired_paths[primary_id] += (join_path(directory_paths[directory_id], name),)
    rows_by_id = {
        row.id: PhotoRow(
            id=row.id,
            path=join_path(directory_paths[row.folder_id], row.name),
            content_hash=row.content,
            width=row.width,
            height=row.height,
            capture_time=row.taken,
            size=row.size,
            missing=row.missing,
            offline=row.folder_id in offline_directory_ids,
            reviewed=row.id in reviewed_ids,
            tagged=row.stamp_id is not None,
            paired_paths=paired_paths.get(row.id, ()),
            rating=row.rating or 0,
            flag=row.flag,
            label=row.label,
            duration=row.duration,
        )
        for row in rows
    }
    return [rows_by_id[photo_id] for photo_id in photo_ids if photo_id in rows_by_id]


def get_photo_paths(connection: Connection, photo_ids: Sequence[int]) -> list[str]:
    """Return the paths of `photo_ids` in the given order. Skip ids that are not in the catalog."""
    # Two aggregates are much faster to fetch than one row per photo. The left join makes SQLite
    # iterate over `photo_ids`, and so keeps their order.
    requested = func.json_each(json.dumps(list(photo_ids))).table_valued("value")
    query = select(
        func.group_concat(photos.c.folder_id),
        cast(func.group_concat(photos.c.name, "/"), LargeBinary),
    ).outerjoin_from(requested, photos, photos.c.id == requested.c.value)
    joined_directory_ids, joined_names = connection.execute(query).one()
    if joined_names is None:
        return []
    directory_ids = json.loads(f"[{joined_directory_ids}]")
    prefixes = {
        directory_id: join_path(path, "")
        for directory_id, path in get_directory_paths(connection, set(directory_ids)).items()
    }
    names = joined_names.decode(errors=sys.getfilesystemencodeerrors()).split("/")
    return list(map(add, map(prefixes.__getitem__, directory_ids), names, strict=True))


def get_path_variants(path: str | Path) -> list[str]:
    """Return the case-normalized forms in which the catalog may store a user-supplied `path`."""
    variants = (os.path.abspath(path), canonicalize_path(path))  # noqa: PTH100
    return list(dict.fromkeys(map(os.path.normcase, variants)))


def get_directory_ids_under(connection: Connection, path: str | Path) -> list[int]:
    """Return the ids of the directory at `path` and of all its subdirectories."""
    prefixes = tuple(join_path(variant, "") for variant in get_path_variants(path))
    return [
        directory_id
        for directory_id, directory in get_directory_paths(connection).items()
        if join_path(os.path.normcase(directory), "").startswith(prefixes)
    ]


def get_photo_ids_by_path[P: str | Path](
    connection: Connection, paths: Iterable[P]
) -> dict[P, int]:
    """Map each of `paths` that is in the catalog to its photo id: for a paired RAW, the JPEG's."""
    directory_ids_by_path = defaultdict(list)
    for directory_id, directory in get_directory_paths(connection).items():
        directory_ids_by_path[os.path.normcase(directory)].append(directory_id)
    requested_by_directory = defaultdict(list)
    for path in paths:
        directory, name = os.path.split(str(path))
        requested_by_directory[directory].append((path, name))
    # Later rows overwrite earlier ones, so a present file wins over a missing one at its path.
    query = select(photos.c.name, func.coalesce(photos.c.primary_id, photos.c.id)).order_by(
        photos.c.missing.desc(), photos.c.id
    )
    photo_ids = {}
    for directory, requested_files in requested_by_directory.items():
        ids_by_name: dict[str, int] = {}
        for variant in get_path_variants(directory):
            for directory_id in directory_ids_by_path.get(variant, ()):
                in_directory = query.where(photos.c.folder_id == directory_id)
                ids_by_name |= fetch_mapping(connection, in_directory)
        name_index = FileNameIndex(ids_by_name)
        for path, name in requested_files:
            if stored_name := name_index.resolve_name(directory, name):
                photo_ids[path] = ids_by_name[stored_name]
    return photo_ids


def build_directory_tree(connection: Connection) -> list[DirectoryNode]:
    """Return one node per root, with the subdirectories that contain photos, sorted by name."""
    count_query = select(photos.c.folder_id, func.count()).where(photos.c.primary_id.is_(None))
    photo_counts = fetch_mapping(connection, count_query.group_by(photos.c.folder_id))
    nodes: dict[tuple[int, tuple[str, ...]], DirectoryNode] = {
        (root.id, ()): DirectoryNode(
            Path(root.path).name or root.path, root.path, root.id, root.offline
        )
        for root in connection.execute(select(roots))
    }
    root_nodes = sorted(nodes.values(), key=lambda node: compute_name_sort_key(node.name))
    rows = connection.execute(select(folders.c.id, folders.c.root_id, folders.c.path))
    for directory_id, root_id, path in rows:
        if photo_count := photo_counts.get(directory_id):
            components = tuple(path.split("/")) if path else ()
            parent = nodes[root_id, ()]
            parent.photo_count += photo_count
            for depth, name in enumerate(components, start=1):
                key = (root_id, components[:depth])
                if key not in nodes:
                    child_path = join_path(parent.path, name)
                    nodes[key] = DirectoryNode(name, child_path, root_id, parent.offline)
                    parent.children.append(nodes[key])
                parent = nodes[key]
                parent.photo_count += photo_count
    for node in nodes.values():
        node.children.sort(key=lambda child: compute_name_sort_key(child.name))
    return root_nodes
