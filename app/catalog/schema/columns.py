"""The `MetaData` of all tables, and the column types and definitions that they share."""

import os
import re
from typing import Any, override

from sqlalchemy import (
    Boolean,
    Column,
    Dialect,
    ForeignKey,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    text,
)

from app.descriptive import fold_text


def encode_file_name(name: str) -> str | bytes:
    """Return `name` in a form that SQLite accepts: unchanged if valid Unicode, else its bytes."""
    try:
        name.encode()
    except UnicodeEncodeError:
        return os.fsencode(name)
    return name


def compute_name_sort_key(name: str) -> bytes:
    """Return a natural sort key for `name`: ignores case and accents, puts IMG_2 before IMG_10."""
    # Each number is prefixed with its length. A dot sorts first, so a file precedes its copies.
    key = re.sub("0*([0-9]+)", lambda match: f"0{chr(len(match[1]))}{match[1]}", fold_text(name))
    return key.replace(".", "\1").encode(errors="surrogatepass")


class FileName(TypeDecorator[str]):
    """A column type for any file name or path, including invalid Unicode. A `str` in Python."""

    impl = Text
    cache_ok = True

    @override
    def process_bind_param(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else encode_file_name(value)

    @override
    def process_result_value(self, value: Any, dialect: Dialect) -> str | None:
        return os.fsdecode(value) if isinstance(value, bytes) else value


def define_owner_key(name: str, target: str, **options: Any) -> Column[int]:
    """Define a foreign key to `target` with ON DELETE CASCADE."""
    return Column(name, Integer, ForeignKey(target, ondelete="CASCADE"), **options)


def define_flag(name: str, default: bool = False) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=text(str(int(default))))


metadata = MetaData()
