"""The description of what a write changed, from which views refresh."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ChangeSet:
    """The effects of a write. Falsy if nothing changed; `a | b` combines two change sets."""

    #: Photos whose tags, thumbnail or state changed.
    photo_ids: frozenset[int] = frozenset()
    #: The tags of any photo may have changed, as after a tag merge or a strictness change.
    all_photos: bool = False
    #: Tags were added, deleted, renamed, moved or reconfigured.
    vocabulary: bool = False
    #: Photos or directories were added, deleted or moved, or went offline or online.
    directories: bool = False
    file_errors: bool = False
    settings: bool = False
    saved_searches: bool = False
    #: Faces were found, named or matched.
    people: bool = False
    #: The label of the undo step that was recorded, undone or redone.
    undo_label: str = ""
    #: Messages about the write, for display to the user.
    messages: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self != ChangeSet(messages=self.messages)

    def __or__(self, other: ChangeSet) -> ChangeSet:
        return ChangeSet(
            photo_ids=self.photo_ids | other.photo_ids,
            all_photos=self.all_photos or other.all_photos,
            vocabulary=self.vocabulary or other.vocabulary,
            directories=self.directories or other.directories,
            file_errors=self.file_errors or other.file_errors,
            settings=self.settings or other.settings,
            saved_searches=self.saved_searches or other.saved_searches,
            people=self.people or other.people,
            undo_label=other.undo_label or self.undo_label,
            messages=self.messages + other.messages,
        )
