"""Maps the photos in a directory to their existing sidecars, and to the sidecars to write."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Literal

from app.files.keywords.fields import LONG_CARRIER, SHORT_CARRIER
from engine.decoding.file_types import is_video

SIDECAR_SUFFIX = ".xmp"

#: `long` is photo.jpg.xmp and `short` is photo.xmp. `auto` is short for RAW and long otherwise.
#: Not a `type` alias, because the command line reads its values with `get_args`.
SidecarNaming = Literal["auto", "long", "short"]


def is_sidecar(name: str) -> bool:
    return name.lower().endswith(SIDECAR_SUFFIX)


def format_file_state(stat_result: os.stat_result) -> str:
    """Return the text that the catalog stores to detect a change to a sidecar."""
    return f"{stat_result.st_size}:{stat_result.st_mtime_ns}:{stat_result.st_ctime_ns}"


def is_long_name(sidecar_name: str, photo_name: str) -> bool:
    """Return whether `sidecar_name` is `photo_name`, extension included, plus a suffix."""
    return _get_key(_get_stem(sidecar_name)) == _get_key(photo_name)


def get_carrier_names(sidecar_names: Iterable[str], photo_name: str) -> dict[str, str]:
    """Return the carrier name of each of `sidecar_names`, which survives a rename of the photo.

    A case-sensitive file system can hold several of a kind: they are `long`, `long2` and so on.
    """
    counts: Counter[str] = Counter()
    carrier_names = {}
    for name in sidecar_names:
        kind = LONG_CARRIER if is_long_name(name, photo_name) else SHORT_CARRIER
        counts[kind] += 1
        carrier_names[name] = kind if counts[kind] == 1 else f"{kind}{counts[kind]}"
    return carrier_names


class SidecarIndex:
    """The sidecars of one directory, matched to photos by file name with no disk access."""

    def __init__(
        self,
        photo_names: Iterable[str],
        sidecar_names: Iterable[str],
        is_raw: Callable[[str], bool],
    ) -> None:
        self._is_raw = is_raw
        self._photos_by_stem: dict[str, list[str]] = defaultdict(list)
        for photo_name in photo_names:
            self._photos_by_stem[_get_key(_get_stem(photo_name))].append(photo_name)
        self._long_names: dict[str, list[str]] = defaultdict(list)
        self._short_names: dict[str, list[str]] = defaultdict(list)
        for sidecar_name in sorted(sidecar_names):
            stem = _get_stem(sidecar_name)
            if owners := self._find_photos_by_name(stem):
                names_by_photo = self._long_names
            else:
                owners, names_by_photo = self._find_short_name_owners(stem), self._short_names
            for photo_name in owners:
                names_by_photo[photo_name].append(sidecar_name)

    def get_sidecars(self, photo_name: str) -> tuple[str, ...]:
        """Return the existing sidecars of `photo_name`, long names first."""
        return (*self._long_names.get(photo_name, ()), *self._short_names.get(photo_name, ()))

    def get_owners(self, sidecar_name: str) -> list[str]:
        """Return the photos that read `sidecar_name`."""
        stem = _get_stem(sidecar_name)
        return self._find_photos_by_name(stem) or self._find_short_name_owners(stem)

    def get_write_targets(self, photo_name: str, naming: SidecarNaming = "auto") -> tuple[str, ...]:
        """Return the existing sidecars of `photo_name`, plus a new one if `naming` requires it.

        A short name that other photos share is excluded, or they would gain this photo's tags.
        """
        long_names = self._long_names.get(photo_name, [])
        short_names = self._short_names.get(photo_name, [])
        stem = _get_stem(photo_name)
        if self._find_short_name_owners(stem) != [photo_name] or self._find_photos_by_name(stem):
            return tuple(long_names or [photo_name + SIDECAR_SUFFIX])
        if naming == "auto" and not long_names and not short_names:
            naming = "short" if self._is_raw(photo_name) else "long"
        if naming == "long":
            long_names = long_names or [photo_name + SIDECAR_SUFFIX]
        elif naming == "short":
            short_names = short_names or [stem + SIDECAR_SUFFIX]
        return (*long_names, *short_names)

    def _find_photos_by_name(self, name: str) -> list[str]:
        """Return the exact match for `name`, or else all case-insensitive matches."""
        candidates = self._photos_by_stem.get(_get_key(_get_stem(name)), [])
        matches = [candidate for candidate in candidates if _get_key(candidate) == _get_key(name)]
        return [name] if name in matches else matches

    def _find_short_name_owners(self, stem: str) -> list[str]:
        candidates = self._photos_by_stem.get(_get_key(stem), [])
        candidates = [name for name in candidates if _get_stem(name) == stem] or candidates
        # Lightroom writes photo.xmp only for RAW files, and keeps a DNG's metadata inside it.
        raw_names = [name for name in candidates if self._is_raw(name)]
        proprietary_names = [name for name in raw_names if not name.lower().endswith(".dng")]
        still_names = [name for name in candidates if not is_video(name)]
        return proprietary_names or raw_names or still_names or candidates


def _get_stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _get_key(name: str) -> str:
    """Normalize `name`: on Windows and macOS, programs vary its case and Unicode normal form."""
    return unicodedata.normalize("NFC", name).casefold()
