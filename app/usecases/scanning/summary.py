"""The result of a scan, and its display text."""

from dataclasses import dataclass

from app.usecases.formatting import format_count

_MAX_OFFLINE_LINES = 10


@dataclass(frozen=True, slots=True)
class ScanSummary:
    #: The photo and video files that were listed. Both files of a pair are counted.
    file_count: int = 0
    added_count: int = 0
    changed_count: int = 0
    moved_count: int = 0
    missing_count: int = 0
    unreadable_count: int = 0
    #: Photos that were removed from the library earlier, and whose decisions were restored.
    restored_count: int = 0
    #: Deleted photos whose decisions passed to a copy.
    inherited_count: int = 0
    #: New photos that may be edited versions of missing ones.
    uncertain_count: int = 0
    #: Photos that were combined from files with conflicting decisions.
    conflict_count: int = 0
    #: The videos among `file_count`.
    video_count: int = 0
    placeholder_count: int = 0
    other_count: int = 0
    #: The paths of the requested roots that are offline.
    offline_roots: tuple[str, ...] = ()
    #: The requested paths, normalized as in the catalog.
    paths: tuple[str, ...] = ()

    def format_summary(self) -> str:
        """Return one line of counts, followed by the lines of `format_remarks`."""
        counts = {
            "new": self.added_count,
            "changed": self.changed_count,
            "moved": self.moved_count,
            "missing": self.missing_count,
            "unreadable": self.unreadable_count,
        }
        details = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
        total = format_count(self.file_count - self.video_count, "photo")
        if self.video_count:
            videos = format_count(self.video_count, "video")
            total = videos if self.video_count == self.file_count else f"{total} and {videos}"
        headline = f"Scanned {total}: {details or 'nothing has changed'}."
        return "\n".join([headline, *self.format_remarks()])

    def format_remarks(self) -> list[str]:
        """Return lines about skipped files, offline roots, and decisions that changed photos."""
        counts = {
            "cloud placeholder": self.placeholder_count,
            "other file": self.other_count,
        }
        skipped = ", ".join(format_count(count, noun) for noun, count in counts.items() if count)
        lines = [f"{path} is offline. Its photos keep their tags." for path in self.offline_roots]
        if len(lines) > _MAX_OFFLINE_LINES:
            lines = [f"{len(lines):,} folders are offline. Their photos keep their tags."]
        decision_remarks = {
            "Restored the decisions of {} removed earlier.": self.restored_count,
            "Passed the decisions of {} whose file is gone to a copy.": self.inherited_count,
            "Tags were not transferred for {} with an uncertain match. "
            "Transfer or dismiss under Problems ('tagwright problems').": self.uncertain_count,
            "Kept the later of conflicting decisions on {}. "
            "See Problems ('tagwright problems').": self.conflict_count,
        }
        lines += [
            template.format(format_count(count, "photo"))
            for template, count in decision_remarks.items()
            if count
        ]
        return [f"Skipped {skipped}.", *lines] if skipped else lines
