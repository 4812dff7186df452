"""The import and export formats. Cheap to import, for menus and file dialogs."""

from dataclasses import dataclass
from pathlib import Path

from engine.errors import TagwrightError


@dataclass(frozen=True, slots=True)
class FileFormat:
    """`key` is the value of `--format`. A format with no `extensions` is a directory."""

    key: str
    label: str
    extensions: tuple[str, ...] = ()

    @property
    def is_directory(self) -> bool:
        return not self.extensions


_JSON_LINES = FileFormat("jsonl", "JSON Lines", (".jsonl", ".ndjson"))
_SQLITE = FileFormat("sqlite", "SQLite database", (".sqlite", ".sqlite3", ".db"))

EXPORT_FORMATS = (
    FileFormat("csv", "CSV", (".csv",)),
    _JSON_LINES,
    _SQLITE,
    FileFormat("coco", "COCO-style JSON", (".json",)),
    FileFormat("txt", "A text file for each photo"),
)
IMPORT_FORMATS = (
    FileFormat("csv", "CSV export or label file", (".csv", ".tsv", ".txt")),
    _JSON_LINES,
    _SQLITE,
    FileFormat("folders", "Folders named after their tag"),
)


class UnknownFormatError(TagwrightError):
    """Neither the format key nor the file extension identifies a format."""


def resolve_format(formats: tuple[FileFormat, ...], path: Path, key: str | None) -> FileFormat:
    """Return the format with `key` or, if `key` is None, with the extension of `path`."""
    for candidate in formats:
        if key.lower() == candidate.key if key else path.suffix.lower() in candidate.extensions:
            return candidate
    choices = ", ".join(
        f"{candidate.key} ({' '.join(candidate.extensions) or 'a folder'})" for candidate in formats
    )
    message = f"Unknown format '{key}'" if key else f"Cannot infer the format of '{path.name}'"
    raise UnknownFormatError(f"{message}. Specify --format with one of: {choices}.")
