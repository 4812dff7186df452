"""The JSON values in `face_state`. Imports no NumPy."""

import json
from typing import Any, Literal

from sqlalchemy import Connection, select

from app.catalog.database.bulk_sql import insert_rows
from app.catalog.schema import face_state

#: "version" is that of the models which produced `faces`, and "token" changes with each insert into
#: it. "matching" is the `MatchState`, and "person_ids" lists the tags that have a face.
#: "drawn" has [photo id, box, source, tag id] for each named box where no face was detected.
type StateKey = Literal["version", "token", "matching", "person_ids", "drawn"]


def read_state(connection: Connection, key: StateKey) -> Any:
    text = connection.scalar(select(face_state.c.value).where(face_state.c.key == key))
    return text and json.loads(text)


def write_state(connection: Connection, key: StateKey, value: Any) -> None:
    insert_rows(connection, face_state, ("key", "value"), [(key, json.dumps(value))], "REPLACE")


def get_person_ids(connection: Connection) -> set[int]:
    """Return the tags that faces suggest, and whole-photo models therefore do not."""
    return set(read_state(connection, "person_ids") or ())
