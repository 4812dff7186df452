"""The catalog reads and writes of the tag panel. All run on pool threads."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from app.catalog.change_set import ChangeSet
from app.gui.state.tag_rows import TagDecision, TagRow, TagSource, build_tag_rows
from app.usecases.browsing.queries import (
    TaggingStatus,
    get_near_misses,
    get_selection_tags,
    get_tag_tree,
    get_tagging_status,
)
from app.usecases.editing.decisions import change_decision, edit_tags
from app.usecases.library import Library

DECISION_VALUES: dict[TagDecision, bool | None] = {"confirm": True, "reject": False, "clear": None}
#: The number of suggestions just below their thresholds that are listed for a single photo.
MAX_NEAR_MISSES = 4


@dataclass(frozen=True, slots=True)
class PanelContent:
    """A string in `rows` is a section heading. `reviewed_count` counts selected photos."""

    rows: list[TagRow | str] = field(default_factory=list)
    reviewed_count: int = 0
    #: Explains an empty `rows`.
    tagging_status: TaggingStatus = "tagged"


def read_panel_content(
    library: Library, photo_ids: Sequence[int], filter_tag_id: int | None
) -> PanelContent:
    """Read the rows for `photo_ids`.

    `filter_tag_id`, the view's tag filter, always gets a row, so that Dog can be rejected on a
    photo that is tagged Husky.
    """

    def create_row(tag_id: int, source: TagSource, score: float | None = None) -> TagRow:
        return TagRow(
            tag_id=tag_id,
            name=tree[tag_id].name,
            path=tree.get_path(tag_id),
            source=source,
            photo_count=len(photo_ids),
            selected_count=len(photo_ids),
            score=score,
        )

    near_misses = get_near_misses(library, photo_ids[0]) if len(photo_ids) == 1 else []
    summary, tree = get_selection_tags(library, photo_ids), get_tag_tree(library)
    extra_rows = [
        create_row(tag.tag_id, "maybe", tag.score)
        for tag in near_misses[:MAX_NEAR_MISSES]
        if tag.tag_id in tree
    ]
    if photo_ids and filter_tag_id is not None and filter_tag_id in tree:
        listed_ids = {tag.tag_id for tag in summary.tags} | {row.tag_id for row in extra_rows}
        if filter_tag_id not in listed_ids:
            extra_rows.append(create_row(filter_tag_id, "implied"))
    rows = build_tag_rows(summary, extra_rows)
    status = "tagged" if rows else get_tagging_status(library, photo_ids)
    return PanelContent(rows, summary.reviewed_count, status)


def write_decision_for_tag(
    library: Library, photo_id: int, tag_id: int, filter_tag_id: int | None, decision: TagDecision
) -> ChangeSet:
    """Apply `decision` to the photo's first row for `tag_id`. Do nothing if it has none."""
    for row in read_panel_content(library, [photo_id], filter_tag_id).rows:
        if isinstance(row, TagRow) and row.tag_id == tag_id:
            return write_decision(library, [photo_id], row, decision)
    return ChangeSet()


def write_decision(
    library: Library, photo_ids: Sequence[int], row: TagRow, decision: TagDecision
) -> ChangeSet:
    """Apply `decision` to those of `photo_ids` that `row` counts.

    Confirming a user-assigned tag is the exception: it adds the tag to all of `photo_ids`.
    """
    if decision == "confirm" and row.source in ("implied", "person", "maybe"):
        return edit_tags(library, photo_ids, add=[row.tag_id])
    if row.source == "implied" or row.source == "maybe":
        if decision == "reject":
            return edit_tags(library, photo_ids, reject=[row.tag_id])
        return ChangeSet()
    return change_decision(library, photo_ids, row.tag_id, row.source, DECISION_VALUES[decision])
