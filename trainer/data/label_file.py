"""Reads label files and CSV exports, including spreadsheet dialects. Imports no torch."""

import csv
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from engine.errors import TagwrightError
from engine.vocabulary import casefold_name
from trainer.data.csv_escaping import split_tags, unescape_formula
from trainer.metrics import NEGATIVE, POSITIVE, UNKNOWN

#: An export of a million photos is about a fifth of this.
MAX_FILE_BYTES = 2 * 1024**3
MAX_TITLE_ROWS = 50

_PATH_HEADERS = ("path", "file", "filename", "file_name", "file_path", "filepath", "image", "photo")
_TAGS_HEADER = re.compile(r"(tag|label|keyword)s?_?\d*")
_LIST_ROLES = ("tags", "confirmed", "rejected", "unsure", "from_review")
# Spreadsheets save TRUE and FALSE in their own language.
_MARK_ROLES = {
    **dict.fromkeys(("1", "x", "y", "yes", "✓", "✔", "true", "wahr", "vrai"), "tags"),
    **dict.fromkeys(("0", "n", "no", "false", "falsch", "faux"), "rejected"),
    **dict.fromkeys(("?", "unsure"), "unsure"),
}
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class LabelRow:
    """The labels of one photo, which need not exist. `raw_path` is the path as written.

    `positives` and `negatives` are human labels. `suggested` holds an export's unconfirmed tags.
    """

    path: Path
    raw_path: str
    line_number: int = 0
    positives: tuple[str, ...] = ()
    negatives: tuple[str, ...] = ()
    unsure: tuple[str, ...] = ()
    suggested: tuple[str, ...] = ()
    #: The positives and negatives that were answers in Review.
    from_review: tuple[str, ...] = ()
    group: str | None = None
    #: The cells of the `extra_columns` that the file has, by column name.
    extra_cells: Mapping[str, str] = frozendict()


@dataclass(frozen=True, slots=True)
class LabelFile:
    """A parsed label file. Each tag is spelled as at its first occurrence.

    If `fully_labeled`, a tag that a row does not mention is negative. Otherwise it is unknown.
    """

    rows: list[LabelRow]
    tags: list[str]
    fully_labeled: bool = True

    def to_matrix(self) -> NDArray[np.int8]:
        """Return the labels [rows, tags] as POSITIVE, NEGATIVE or UNKNOWN."""
        column_by_tag = {tag: index for index, tag in enumerate(self.tags)}
        shape = (len(self.rows), len(self.tags))
        matrix = np.full(shape, NEGATIVE if self.fully_labeled else UNKNOWN, dtype=np.int8)
        for matrix_row, row in zip(matrix, self.rows, strict=True):
            for label, tags in (
                (UNKNOWN, row.unsure),
                (NEGATIVE, row.negatives),
                (POSITIVE, row.positives),
            ):
                matrix_row[[column_by_tag[tag] for tag in tags]] = label
        return matrix


@dataclass(slots=True)
class _ColumnLayout:
    """Column indices. `list_roles` maps an index to its role, and `tag_columns` to its tag."""

    header: list[str]
    path: int
    group: int | None = None
    list_roles: dict[int, str] = field(default_factory=dict)
    tag_columns: dict[int, str] = field(default_factory=dict)
    extra_columns: dict[int, str] = field(default_factory=dict)


class _TagCanonicalizer:
    """Maps every spelling of a tag to the first one encountered."""

    def __init__(self) -> None:
        self.canonical_names: dict[tuple[str, ...], str] = {}
        self._cache: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        if name not in self._cache:
            _validate_encoding(name)
            if len(name.splitlines()) > 1:
                # Ambiguous: the break may separate two tags, or wrap one long name.
                raise ValueError(f"{name[:60]!r} has a line break in it. Put ';' between tags")
            key = tuple(map(casefold_name, name.split("|")))
            self._cache[name] = self.canonical_names.setdefault(key, name)
        return self._cache[name]


def read_label_file(file: Path, extra_columns: Collection[str] = ()) -> LabelFile:
    """Parse `file`, merging rows with the same path. A `TagwrightError` names the invalid line.

    `extra_columns` names further columns to return as text, if the file has a list of tags.
    """
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise TagwrightError(f"{file} is over {MAX_FILE_BYTES >> 30} GB. Split it into parts.")
        # Like file names, paths may contain bytes that are not UTF-8. Tags may not.
        with file.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as text:
            return _parse_label_file(file, text, extra_columns)
    except OSError as error:
        raise TagwrightError(f"Cannot read {file}: {error.strerror}.") from error


def _parse_label_file(file: Path, text: TextIO, extra_columns: Collection[str]) -> LabelFile:
    separator, header_line_number, header = _find_header(file, text)
    text.seek(0)
    reader = csv.reader(
        islice(text, header_line_number, None),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    canonicalize, base_directory = _TagCanonicalizer(), file.absolute().parent
    rows_by_path: dict[Path, LabelRow] = {}
    line_number = header_line_number
    try:
        columns = _parse_header(header, canonicalize)
        if not columns.tag_columns:
            names = enumerate(map(_normalize_header, header))
            columns.extra_columns = {index: name for index, name in names if name in extra_columns}
        line_number += 1
        for cells in reader:
            # A table that was copied from Markdown may end with its code fence.
            if "".join(cells).strip() not in ("", "```") and cells != header:
                fitted_cells = _fit_to_header(cells, columns, separator)
                row = _parse_row(fitted_cells, columns, canonicalize, base_directory, line_number)
                rows_by_path[row.path] = _validate_row(_merge_rows(rows_by_path.get(row.path), row))
            line_number = header_line_number + reader.line_num + 1
    except csv.Error as error:
        raise TagwrightError(f"{file}, line {line_number}: {error}. Check its quotes.") from error
    except ValueError as error:
        raise TagwrightError(f"{file}, line {line_number}: {error}.") from error
    fully_labeled = "confirmed" not in columns.list_roles.values()
    return LabelFile(
        list(rows_by_path.values()), list(canonicalize.canonical_names.values()), fully_labeled
    )


def _find_header(file: Path, text: TextIO) -> tuple[str, int, list[str]]:
    """Return the separator, and the header's line number and cells. Title rows are skipped."""
    lines = [text.readline(csv.field_size_limit()) for _ in range(MAX_TITLE_ROWS)]
    candidates = [
        (separator, line_number, cells)
        for line_number, line in enumerate(lines, start=1)
        for separator in ",;\t"
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        if sum(map(bool, cells)) > 1
    ]
    for name in _PATH_HEADERS:
        for separator, line_number, cells in candidates:
            if name in map(_normalize_header, cells):
                return separator, line_number, cells
    raise TagwrightError(
        f"{file} has no header row such as 'path,tags'. Add one, and save the file as 'CSV UTF-8'."
    )


def _normalize_header(cell: str) -> str:
    """Return the column name in `cell`, such as `from_review` for "From Review"."""
    return casefold_name(cell).replace(" ", "_").replace("-", "_")


def _parse_header(header: list[str], canonicalize: _TagCanonicalizer) -> _ColumnLayout:
    names = [_normalize_header(cell) for cell in header]
    if {"score", "assigned"} <= set(names):
        raise ValueError("these are a model's scores, not labels. Give a file with 'path,tags'")
    path = next(name for name in _PATH_HEADERS if name in names)
    if names.count(path) > 1:
        raise ValueError(f"two columns are called '{path}'. Remove one")
    columns = _ColumnLayout(header, names.index(path))
    other_indices = []
    for index, name in enumerate(names):
        if name == "group":
            columns.group = index
        elif name in _LIST_ROLES or _TAGS_HEADER.fullmatch(name):
            columns.list_roles[index] = name if name in _LIST_ROLES else "tags"
        elif name and index != columns.path:
            other_indices.append(index)
    if not {"tags", "confirmed"} & set(columns.list_roles.values()):
        columns.tag_columns = {
            index: canonicalize(unescape_formula(header[index]).strip()) for index in other_indices
        }
    if not columns.list_roles and not columns.tag_columns:
        raise ValueError("there is neither a 'tags' column nor a column for each tag")
    return columns


def _fit_to_header(cells: list[str], columns: _ColumnLayout, separator: str) -> list[str]:
    """Pad `cells` to the header's width, or rejoin an unquoted final tag list."""
    width = max(index for index, name in enumerate(columns.header) if name.strip()) + 1
    if not any(map(str.strip, cells[width:])):
        return cells + [""] * (width - len(cells))
    if separator == ";" and list(columns.list_roles) == [width - 1]:
        return [*cells[: width - 1], ";".join(cells[width - 1 :])]
    raise ValueError(
        "the row has more cells than the header. Put ';' between tags, "
        f"and quotes around a cell that holds {separator!r}"
    )


def _parse_row(
    cells: list[str],
    columns: _ColumnLayout,
    canonicalize: _TagCanonicalizer,
    base_directory: Path,
    line_number: int,
) -> LabelRow:
    raw_path = unescape_formula(cells[columns.path])
    if not raw_path.strip():
        raise ValueError("the row has no path")
    tags_by_role: dict[str, list[str]] = {role: [] for role in _LIST_ROLES}
    for index, role in columns.list_roles.items():
        if cells[index]:
            tags_by_role[role] += map(canonicalize, split_tags(unescape_formula(cells[index])))
    for index, tag in columns.tag_columns.items():
        if mark := cells[index].strip():
            tags_by_role[_parse_mark(mark, tag)].append(tag)
    positives = tags_by_role["confirmed" if "confirmed" in columns.list_roles.values() else "tags"]
    return LabelRow(
        path=_resolve_path(base_directory, raw_path),
        raw_path=raw_path.strip(),
        line_number=line_number,
        positives=_deduplicate(positives),
        negatives=_deduplicate(tags_by_role["rejected"]),
        unsure=_deduplicate(tags_by_role["unsure"]),
        from_review=_deduplicate(tags_by_role["from_review"]),
        suggested=_deduplicate(
            tag
            for tag in tags_by_role["tags"]
            if tag not in positives and tag not in tags_by_role["rejected"]
        ),
        group=None if columns.group is None else casefold_name(cells[columns.group]) or None,
        extra_cells=frozendict(
            {
                name: unescape_formula(_validate_encoding(cells[index]))
                for index, name in columns.extra_columns.items()
            }
        ),
    )


def _validate_encoding(text: str) -> str:
    """Return `text`. Raise `ValueError` if it has bytes that are not UTF-8."""
    if _UNDECODED.search(text):
        raise ValueError("the text is not UTF-8. Save the file as 'CSV UTF-8'")
    return text


def _parse_mark(mark: str, tag: str) -> str:
    """Return the list role that `mark` denotes in the column of `tag`."""
    normalized = mark.lower()
    with suppress(ValueError):
        normalized = f"{float(normalized.replace(',', '.')):g}"
    if normalized not in _MARK_ROLES:
        raise ValueError(
            f"the column '{tag}' holds '{mark}'. With no 'tags' column, each column is a tag: "
            "write 1 for yes, 0 or nothing for no and ? for unsure, or remove the column"
        )
    return _MARK_ROLES[normalized]


def _resolve_path(base_directory: Path, raw_path: str) -> Path:
    """Resolve `raw_path`, converting backslashes and stripping spaces unless it exists verbatim."""
    if "\0" in raw_path:
        raise ValueError("the path has a NUL in it. Save the file as 'CSV UTF-8'")
    normalized = raw_path.strip().replace("\\", "/")
    if normalized != raw_path and os.path.lexists(base_directory / raw_path):
        normalized = raw_path
    return Path(os.path.normpath(base_directory / normalized))


def _merge_rows(old: LabelRow | None, new: LabelRow) -> LabelRow:
    if old is None:
        return new
    return replace(
        old,
        positives=_deduplicate(old.positives + new.positives),
        negatives=_deduplicate(old.negatives + new.negatives),
        unsure=_deduplicate(old.unsure + new.unsure),
        suggested=_deduplicate(old.suggested + new.suggested),
        from_review=_deduplicate(old.from_review + new.from_review),
        group=old.group or new.group,
        extra_cells=frozendict(
            {name: cell or old.extra_cells[name] for name, cell in new.extra_cells.items()}
        ),
    )


def _validate_row(row: LabelRow) -> LabelRow:
    if conflicts := set(row.positives) & set(row.negatives):
        raise ValueError(
            f"{row.raw_path} is both positive and negative for '{min(conflicts)}'. Remove one"
        )
    return row


def _deduplicate(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
