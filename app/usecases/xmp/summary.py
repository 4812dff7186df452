"""The result of an XMP write."""

from dataclasses import dataclass, field

from app.usecases.formatting import format_count


@dataclass(frozen=True, slots=True)
class FileChange:
    """The tag paths added to and removed from one file, and its other changes."""

    path: str
    added: tuple[str, ...]
    suggested: tuple[str, ...]
    removed: tuple[str, ...]
    #: Such as "rating: 4".
    descriptions: tuple[str, ...]
    created: bool

    def format_diff(self) -> str:
        lines = [f"{self.path} (new)" if self.created else self.path]
        lines += [f"  + {name}" for name in self.added]
        lines += [f"  + {name} (suggested)" for name in self.suggested]
        lines += [f"  - {name}" for name in self.removed]
        lines += [f"  = {description}" for description in self.descriptions]
        if len(lines) == 1:
            lines.append("  = the same keywords in each field")
        return "\n".join(lines)


@dataclass(slots=True)
class XmpSummary:
    dry_run: bool
    changed: list[FileChange] = field(default_factory=list)
    #: (path, error message) pairs.
    failed: list[tuple[str, str]] = field(default_factory=list)
    #: Photo files that needed no change, and that were missing or offline.
    unchanged_count: int = 0
    unavailable_count: int = 0
    #: Photos that have suggestions which their files lack, because the options exclude them.
    omitted_suggestion_count: int = 0

    def format_summary(self) -> str:
        verb = "Would write" if self.dry_run else "Wrote"
        parts = [f"{verb} {format_count(len(self.changed), 'file')}."]
        if self.unchanged_count:
            parts.append(f"{format_count(self.unchanged_count, 'photo')} needed no change.")
        if self.unavailable_count:
            unavailable = format_count(self.unavailable_count, "missing or offline photo")
            parts.append(f"Skipped {unavailable}.")
        if self.omitted_suggestion_count:
            photos = format_count(self.omitted_suggestion_count, "photo")
            parts.append(
                f"The suggested tags of {photos} {'would be' if self.dry_run else 'were'} left out."
            )
        if self.failed:
            failed = format_count(len(self.failed), "file")
            parts.append(f"{failed} failed; the catalog keeps the tags.")
        return " ".join(parts)
