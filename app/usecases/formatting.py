"""Text formatting shared by summaries and undo labels."""

_MAX_LISTED_TAGS = 3
_IRREGULAR_PAST_TENSES = {
    "Set": "Set",
    "Reset": "Reset",
    "Split": "Split",
    "Hide": "Hid",
    "Forget": "Forgot",
    "Transfer": "Transferred",
}


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return `count` and `noun`, as in "1,200 photos". `plural` defaults to `noun` plus "s"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_tag_list(names: list[str]) -> str:
    """Join `names`, or return their count if they are too many for an undo label."""
    return ", ".join(names) if len(names) <= _MAX_LISTED_TAGS else format_count(len(names), "tag")


def format_byte_size(size_bytes: float) -> str:
    """Return `size_bytes` in decimal kB, MB or GB."""
    if size_bytes >= 1e9:
        return f"{size_bytes / 1e9:.1f} GB"
    return f"{size_bytes / 1e6:.1f} MB" if size_bytes >= 1e6 else f"{size_bytes / 1e3:.0f} kB"


def format_completed_step(undo_label: str) -> str:
    """Return `undo_label`, which starts with a verb, in the past tense: "Added Dog to 2 photos"."""
    verb, separator, rest = undo_label.partition(" ")
    past_tense = _IRREGULAR_PAST_TENSES.get(verb) or f"{verb.removesuffix('e')}ed"
    return past_tense + separator + rest
