"""The change that a write makes to the flat copies of a photo's keywords: IPTC and XPKeywords."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from app.files.keywords.fields import SUBJECT, Keyword
from app.files.xmp.packet import XmpPacket
from engine.vocabulary import casefold_name


@dataclass(frozen=True, slots=True)
class KeywordUpdate:
    """`names` is the new `dc:subject`. `removed_names` must leave every copy."""

    names: tuple[str, ...]
    removed_names: frozenset[str] = frozenset()

    @classmethod
    def from_packet(
        cls, packet: XmpPacket, previous_names: Sequence[str], removed: Collection[Keyword]
    ) -> Self:
        """`previous_names` is `dc:subject` before `packet` was edited."""
        names = packet.get_values(SUBJECT)
        paths = packet.get_values("lr:hierarchicalSubject")
        levels = [level for path in paths for level in path.split("|")]
        retained_keys = set(map(casefold_name, names + levels))
        candidates = [*previous_names]
        for keyword in removed:
            candidates += [*keyword, "|".join(keyword), "/".join(keyword)]
        return cls(
            tuple(names),
            frozenset(name for name in candidates if casefold_name(name) not in retained_keys),
        )

    def filter_list(self, text: str) -> str:
        """Return the `;`-separated list `text` without `removed_names`."""
        fragments = {casefold_name(part) for name in self.removed_names for part in name.split(";")}
        fragments -= {casefold_name(part) for name in self.names for part in name.split(";")}
        return ";".join(part for part in text.split(";") if casefold_name(part) not in fragments)
