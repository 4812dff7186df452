"""Retries the files that an earlier version of the decoders could not read."""

from sqlalchemy import delete, update

from app.catalog.database.connection import Catalog
from app.catalog.schema import problems
from app.catalog.settings import read_value, write_value
from engine.decoding.errors import DECODER_VERSION

_KEY = "decoder_version"


def clear_outdated_decode_errors(catalog: Catalog) -> None:
    """Once per `DECODER_VERSION`, make the next scan and tagging run retry each failed file."""
    with catalog.read() as connection:
        if read_value(connection, _KEY) == DECODER_VERSION:
            return
    with catalog.write() as connection:
        connection.execute(delete(problems).where(problems.c.kind == "decode"))
        forget_file_state = update(problems).values(size=None, mtime_ns=None)
        connection.execute(forget_file_state.where(problems.c.kind == "read"))
        write_value(connection, _KEY, DECODER_VERSION)
