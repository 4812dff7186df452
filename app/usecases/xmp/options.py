"""The options of an XMP write, and the presets for other photo programs."""

from dataclasses import dataclass
from typing import Literal

from app.catalog.tags.tree import split_tag_path
from app.files.keywords.fields import SUBJECT, TAGS_LIST, Keyword
from app.files.xmp.sidecar_paths import SidecarNaming

#: Not a `type` alias, because the command line reads its values with `get_args`.
Program = Literal["lightroom", "digikam", "darktable", "immich"]


@dataclass(frozen=True, slots=True)
class XmpOptions:
    """The field names are stored in the catalog, for `sync_xmp` and the window's dialog."""

    include_suggestions: bool = False
    #: A path such as `Auto` that suggestions are written under, or "" for none.
    suggestion_root: str = ""
    include_places: bool = False
    naming: SidecarNaming = "auto"
    embed: bool = False
    dry_run: bool = False
    #: The program that must be able to read the result. `build_preset_options` sets it.
    program: Program | None = None

    def parse_suggestion_root(self) -> Keyword:
        """Return the levels of `suggestion_root`. Raise `InvalidTagNameError` if it is invalid."""
        root = self.suggestion_root.strip().removesuffix("|")
        return split_tag_path(root) if self.suggestion_root else ()

    def get_required_fields(self) -> tuple[str, ...]:
        """Return the keyword fields that must not be empty if the photo has keywords."""
        return PRESETS[self.program].required_fields if self.program else (SUBJECT,)


@dataclass(frozen=True, slots=True)
class Preset:
    title: str
    naming: SidecarNaming
    #: What to do in the program afterwards.
    instructions: str
    embed: bool = False
    required_fields: tuple[str, ...] = (SUBJECT,)
    #: What to do in the program first.
    warning: str = ""


PRESETS: dict[Program, Preset] = {
    "lightroom": Preset(
        "Lightroom Classic",
        naming="short",
        embed=True,
        instructions="In Lightroom, select the photos and choose Read Metadata from Files.",
        warning="Lightroom reads JPEG, PNG, TIFF and DNG keywords only from inside the file, so "
        "this changes those originals. Choose Save Metadata to Files in Lightroom first, or "
        "reading the files may reset its edits.",
    ),
    "digikam": Preset(
        "digiKam",
        naming="long",
        instructions="In digiKam, turn on reading from sidecars, then reread the metadata.",
    ),
    "darktable": Preset(
        "darktable",
        naming="long",
        instructions="In darktable, import the folder, or turn on looking for updated XMP files "
        "on startup.",
    ),
    "immich": Preset(
        "Immich",
        naming="auto",
        required_fields=(SUBJECT, TAGS_LIST),
        instructions="In Immich, upload the sidecars with the photos, or run its sidecar jobs.",
    ),
}


def build_preset_options(program: Program) -> XmpOptions:
    preset = PRESETS[program]
    return XmpOptions(naming=preset.naming, embed=preset.embed, program=program)
