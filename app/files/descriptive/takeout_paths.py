"""Finds the Google Takeout JSON file of a photo by name, with no disk access.

For IMG.jpg it is IMG.jpg.supplemental-metadata.json, IMG.jpg.json or IMG.json. The part before
".json" is truncated to 46 characters. IMG(1).jpg has its number after that part, as in
IMG.jpg(1).json, and IMG-edited.jpg shares the file of its original.
"""

import re
import unicodedata
from collections.abc import Iterable

JSON_SUFFIX = ".json"

_SUPPLEMENT = "supplemental-metadata"
_MAX_STEM_LENGTH = 46
_COPY_NUMBER = re.compile(r"\(\d+\)$")
# The suffix is in the account's language.
_EDIT_SUFFIX = re.compile(
    r"-(?:edited|effects|smile|mix|bearbeitet|modifié|modificato|editado|editada|ha editado|editat"
    r"|bewerkt|edytowane|redigerad|redigeret|redigert|muokattu|upraveno|szerkesztve|düzenlendi"
    r"|изменено|измененный|編集済み|수정됨|已修改|已編輯)(?=(?:\(\d+\))?$)"
)


class TakeoutIndex:
    """The JSON files of one directory."""

    def __init__(self, json_names: Iterable[str]) -> None:
        #: By (the photo's name or its truncation, copy number).
        self._names: dict[tuple[str, str], str] = {}
        #: By (the photo's stem, copy number), because an edited HEIC is exported as a JPEG.
        self._names_by_stem: dict[tuple[str, str], str] = {}
        # The longest name is the newest format, and overwrites the others.
        for json_name in sorted(json_names, key=lambda name: (len(name), name)):
            key = _get_key(json_name).removesuffix(JSON_SUFFIX)
            self._names[key, ""] = json_name
            name, number = _split_number(key)
            prefix, dot, suffix = name.rpartition(".")
            if dot and _SUPPLEMENT.startswith(suffix):
                name = prefix
            self._names[name, number] = json_name
            self._names_by_stem[name.rpartition(".")[0], number] = json_name

    def find_json(self, photo_name: str) -> str | None:
        """Return the name of the JSON file of `photo_name`, or None."""
        stem, _, extension = _get_key(photo_name).rpartition(".")
        if json_name := self._find_by_stem(stem, extension):
            return json_name
        if (original := _EDIT_SUFFIX.sub("", stem)) == stem:
            return None
        json_name = self._find_by_stem(original, extension)
        return json_name or self._names_by_stem.get(_split_number(original))

    def _find_by_stem(self, stem: str, extension: str) -> str | None:
        unnumbered, number = _split_number(stem)
        name = f"{unnumbered}.{extension}"
        keys = [
            (f"{stem}.{extension}", ""),
            (name, number),
            (name[:_MAX_STEM_LENGTH], number),
            (name.encode(errors="replace")[:_MAX_STEM_LENGTH].decode(errors="ignore"), number),
            (stem, ""),
            (unnumbered, number),
        ]
        if number and len(unnumbered) != _MAX_STEM_LENGTH + 1:
            # The number is part of the uploaded name, unless Takeout truncated the photo's name.
            keys.append((f"{stem}.{extension}"[:_MAX_STEM_LENGTH], ""))
        return next(filter(None, map(self._names.get, keys)), None)


def _split_number(name: str) -> tuple[str, str]:
    match = _COPY_NUMBER.search(name)
    return (name[: match.start()], match[0]) if match else (name, "")


def _get_key(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
