"""The tag panel's rows: one for each combination of tag and source in the selection."""

from dataclasses import dataclass
from typing import Literal

from app.catalog.assignments.counts import SelectionSummary

#: "implied" is the filter tag when the photos have only its descendants. "maybe" is a tag whose
#: score is just below the threshold.
type TagSource = Literal["implied", "person", "model", "maybe", "rejected"]
type TagDecision = Literal["confirm", "reject", "clear"]

#: A large selection contains nearly every tag. Only the "person" section is never truncated.
MAX_SECTION_ROWS = 200
SECTION_HEADINGS: dict[TagSource, str] = {
    "implied": "Implied",
    "person": "Your tags",
    "model": "Suggested",
    "maybe": "Maybe",
    "rejected": "Rejected",
}


@dataclass(frozen=True, slots=True)
class TagRow:
    """The tag or a descendant has this `source` on `photo_count` of `selected_count` photos."""

    tag_id: int
    name: str
    path: str
    source: TagSource
    photo_count: int
    selected_count: int
    score: float | None = None
    from_file: bool = False

    @property
    def is_partial(self) -> bool:
        return self.photo_count < self.selected_count

    @property
    def available_decisions(self) -> tuple[TagDecision, ...]:
        """The row's buttons. Confirming a "person" row adds the tag to the whole selection."""
        if self.source == "rejected":
            return ("clear",)
        fully_confirmed = self.source == "person" and not self.is_partial
        return ("reject",) if fully_confirmed else ("confirm", "reject")

    @property
    def detail_text(self) -> str:
        coverage = f"{self.photo_count:,} of {self.selected_count:,}" if self.is_partial else ""
        origin = "in file" if self.from_file else ""
        score = "" if self.score is None else f"{min(self.score, 0.99):.0%}"
        return " · ".join(filter(None, (coverage, origin, score)))

    @property
    def accessible_text(self) -> str:
        section = SECTION_HEADINGS[self.source].lower()
        return ", ".join(filter(None, (self.name, section, self.detail_text)))

    def format_tooltip(self, decision: TagDecision) -> str:
        if decision == "clear":
            return f"Clear the rejection of {self.name} (Delete)"
        if decision == "reject":
            return f"Reject {self.name} (N)"
        if self.source == "person":
            return f"Add {self.name} to all {self.selected_count:,} photos (Y)"
        return f"Confirm {self.name} (Y)"


def build_tag_rows(summary: SelectionSummary, extra_rows: list[TagRow]) -> list[TagRow | str]:
    """Return each section's heading, then its rows by descending photo count and score.

    `extra_rows` are the "implied" and "maybe" rows, which `summary` does not contain.
    """
    sections: dict[TagSource, list[TagRow]] = {source: [] for source in SECTION_HEADINGS}
    for row in extra_rows:
        sections[row.source].append(row)
    for tag in summary.tags:
        is_assigned = tag.user_count or tag.file_count or tag.model_count
        photo_counts: dict[TagSource, int] = {
            "person": tag.confirmed_match_count if is_assigned else 0,
            "model": tag.match_count - tag.confirmed_match_count if is_assigned else 0,
            "rejected": tag.rejected_count,
        }
        for source, photo_count in photo_counts.items():
            if photo_count:
                row = TagRow(
                    tag_id=tag.tag_id,
                    name=tag.name,
                    path=tag.path,
                    source=source,
                    photo_count=photo_count,
                    selected_count=summary.photo_count,
                    score=tag.mean_score if source == "model" else None,
                    from_file=source == "person" and not tag.user_count and tag.file_count > 0,
                )
                sections[source].append(row)
    rows: list[TagRow | str] = []
    for source, section in sections.items():
        if not section:
            continue
        section.sort(key=lambda row: (-row.photo_count, -(row.score or 0), row.name.casefold()))
        heading = SECTION_HEADINGS[source]
        if source != "person" and len(section) > MAX_SECTION_ROWS:
            heading += f": the {MAX_SECTION_ROWS} most frequent of {len(section):,}"
            del section[MAX_SECTION_ROWS:]
        rows += [heading, *section]
    return rows
