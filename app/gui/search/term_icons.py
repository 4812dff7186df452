"""The icon of each kind of search term, shared by the completions and the chips."""

_ICON_NAMES = {
    "person": "user",
    "tag": "tag",
    "confirmed": "tag",
    "suggested": "tag",
    "rejected": "tag",
    "place": "map-pin",
    "date": "calendar-blank",
    "folder": "folder",
    "name": "file",
    "caption": "text-align-left",
    "meaning": "sparkle",
    "camera": "camera",
    "lens": "aperture",
    "saved": "bookmark-simple",
}


def get_term_icon_name(kind: str) -> str:
    """Return the icon name for a `QueryTerm.kind` or a `CompletionGroup.kind`."""
    return _ICON_NAMES.get(kind, "funnel")
