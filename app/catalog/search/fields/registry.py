"""Every search field and `is:` state. One entry here adds it to the parser, the executor, the
completions and the help. docs/search.md must describe each entry, which a test checks.
"""

from collections.abc import Iterator
from functools import partial

from sqlalchemy import Connection, select

from app.catalog.assignments.keyword_snapshots import select_unwritten_photos
from app.catalog.photos.queries import get_offline_directory_ids
from app.catalog.schema import photos, reviews
from app.catalog.search.fields import descriptive, files, places, words
from app.catalog.search.fields.records import FieldValue, PhotoIds, SearchField, SearchState
from app.catalog.search.saved_searches import list_saved_searches
from app.catalog.videos.repository import select_video_ids
from app.descriptive import FLAGS, MAX_RATING
from app.query import values
from app.query.nodes import AssignmentState, Node, TagName
lazy from app.query.parser import parse_query


def _compile_offline(connection: Connection) -> Iterator[PhotoIds]:
    yield files.select_in_directories(get_offline_directory_ids(connection))


def _compile_videos(_: Connection) -> Iterator[PhotoIds]:
    yield files.select_photos(photos.c.id.in_(select_video_ids()) & photos.c.primary_id.is_(None))


def _compile_stills(_: Connection) -> Iterator[PhotoIds]:
    yield files.select_photos(photos.c.id.not_in(select_video_ids()))


_STATES = (
    # The binder replaces the first three with tag terms.
    SearchState("untagged", "Has no tags"),
    SearchState("confirmed", "Has a tag from you or from the file's keywords"),
    SearchState("suggested", "Has a tag from the model only"),
    SearchState("video", "Is a video", _compile_videos),
    SearchState("photo", "Is a still photo or a Live Photo", _compile_stills),
    SearchState("reviewed", "Marked as fully tagged", lambda _: [select(reviews.c.photo_id)]),
    SearchState("missing", "Has lost its file", lambda _: [files.select_photos(photos.c.missing)]),
    SearchState("offline", "Is on a drive that is not plugged in", _compile_offline),
    SearchState("unwritten", "Has changes that its XMP lacks", select_unwritten_photos),
    SearchState("duplicate", "Has a near-duplicate"),
    SearchState("burst", "Is one of several similar frames taken seconds apart"),
)
STATES = {state.name: state for state in _STATES}


def _parse_state(operator: str, text: str) -> str:
    for name in (text.casefold(), text.casefold().removesuffix("s")):
        if name in STATES:
            return name
    raise ValueError(f"'is:' must be followed by one of {', '.join(STATES)}.")


def _compile_state(connection: Connection, name: str) -> Iterator[PhotoIds]:
    compile_state = STATES[name].compile
    assert compile_state, f"is:{name} has no SQL"
    yield from compile_state(connection)


def _complete_saved_search(connection: Connection, prefix: str) -> list[FieldValue]:
    return [FieldValue(saved.name) for saved in list_saved_searches(connection)]


_define_reserved = partial(SearchField, is_reserved=True)


def _define_tag_field(name: str, help_text: str, state: AssignmentState | None) -> SearchField:
    return _define_reserved(name, help_text, lambda _, text: TagName(text, state))


def _define_date_field(name: str, help_text: str, implied_operator: str = "") -> SearchField:
    return _define_reserved(
        name,
        help_text,
        lambda operator, text: values.parse_dates(implied_operator or operator, text),
        compile=files.compile_date,
        complete=files.complete_date,
        is_comparable=not implied_operator,
    )


def _define_equipment_field(name: str) -> SearchField:
    return SearchField(
        name,
        f"Was taken with this {name}",
        words.parse_words,
        compile=partial(descriptive.compile_partial_value, name),
        complete=partial(descriptive.complete_value, name),
    )


_FIELDS = (
    _define_tag_field("tag", "Has this tag", None),
    _define_tag_field("confirmed", "Has this tag from you or from the file", "confirmed"),
    _define_tag_field("suggested", "Has this tag from the model only", "suggested"),
    _define_tag_field("rejected", "Has this tag rejected", "rejected"),
    _define_reserved(
        "is",
        "Is in a state, such as is:untagged",
        _parse_state,
        compile=_compile_state,
        complete=lambda *_: map(FieldValue, STATES),
    ),
    _define_reserved(
        "folder",
        "Lies in or under this folder",
        bind=files.bind_directory,
        complete=words.complete_directory,
    ),
    _define_reserved(
        "name", "Has this text or pattern in its file name", compile=files.compile_file_name
    ),
    _define_date_field("date", "Was taken then, such as date:2024-05 or date:2019..2024"),
    _define_date_field("after", "Was taken after this date", ">"),
    _define_date_field("before", "Was taken before this date", "<"),
    _define_reserved(
        "confidence",
        "Has the adjacent tags at this confidence, such as confidence>0.8",
        values.parse_confidences,
        is_comparable=True,
    ),
    _define_reserved("text", "Fits this description"),
    _define_reserved("like", "Looks like the photo at this path"),
    _define_reserved("saved", "Matches this saved search", complete=_complete_saved_search),
    SearchField(
        "month",
        "Was taken in this month of any year",
        values.parse_month,
        compile=files.compile_month,
        complete=lambda *_: map(FieldValue, values.MONTH_NAMES),
    ),
    SearchField(
        "place",
        "Was taken in this city, region or country",
        places.parse_place,
        compile=places.compile_place,
        complete=places.complete_place,
    ),
    SearchField(
        "rating",
        "Has this many stars, such as rating:5 or rating>=4",
        descriptive.parse_rating,
        compile=descriptive.compile_rating,
        complete=lambda *_: (FieldValue(str(stars)) for stars in range(MAX_RATING, -1, -1)),
        is_comparable=True,
    ),
    SearchField(
        "flag",
        "Is flagged pick or reject",
        descriptive.parse_flag,
        compile=partial(descriptive.compile_exact_value, "flag"),
        complete=lambda *_: map(FieldValue, (*FLAGS, "none")),
    ),
    SearchField(
        "label",
        "Has this colour label",
        descriptive.parse_label,
        compile=partial(descriptive.compile_exact_value, "label"),
        complete=partial(descriptive.complete_value, "label"),
    ),
    _define_equipment_field("camera"),
    _define_equipment_field("lens"),
    SearchField(
        "caption",
        "Has this text in its title or caption",
        words.parse_words,
        compile=lambda _, text: [words.select_by_caption(text, whole_words=False)],
    ),
    SearchField(
        "incaption",
        "Has these whole words in its title or caption",
        words.parse_words,
        compile=lambda _, text: [words.select_by_caption(text)],
    ),
    SearchField(
        "infolder",
        "Has these whole words in the name of a folder above it",
        words.parse_words,
        compile=words.compile_directory_words,
    ),
    SearchField(
        "inname",
        "Has these whole words in its file name",
        words.parse_words,
        compile=lambda _, text: [words.select_by_name_words(text)],
    ),
)
FIELDS = {field.name: field for field in _FIELDS}


def parse_search(text: str) -> Node:
    """Return the syntax tree of `text` with the registered fields, or raise `QueryError`."""
    comparable_names = tuple(field.name for field in _FIELDS if field.is_comparable)
    return parse_query(text, tuple(FIELDS), comparable_names)
