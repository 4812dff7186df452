"""A request for background scanning and tagging."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class SyncRequest:
    """Scanned photos are also tagged. An empty request is falsy, and `|` merges two requests."""

    paths: frozenset[Path] = frozenset()
    whole_library: bool = False
    retag: bool = False

    def __bool__(self) -> bool:
        return self != SyncRequest()

    def __or__(self, other: SyncRequest) -> SyncRequest:
        return SyncRequest(
            paths=self.paths | other.paths,
            whole_library=self.whole_library or other.whole_library,
            retag=self.retag or other.retag,
        )
