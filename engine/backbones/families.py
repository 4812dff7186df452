"""The capabilities of each backbone family. Imports no torch, so the app can query them.

`engine.backbones.factory` has the torch side of the interface.
"""

from dataclasses import dataclass

WEIGHTS_FILE = "model.safetensors"
TOKENIZER_FILE = "tokenizer.json"


@dataclass(frozen=True, slots=True)
class BackboneFamily:
    """What callers may assume about a backbone, available as `BackboneSpec.family`.

    `published_files` are the files to download. With `has_text_tower`, text can be embedded in the
    space of the features. With `is_convolutional`, the features are an unnormalized H * W map, and
    otherwise unit vectors for the whole photo followed by its windows. With `is_resizable`, the
    backbone can be rebuilt at another input size with equivalent windows.
    """

    published_files: tuple[str, ...]
    has_text_tower: bool
    is_convolutional: bool
    is_resizable: bool


SIGLIP = BackboneFamily(
    published_files=(TOKENIZER_FILE, WEIGHTS_FILE),
    has_text_tower=True,
    is_convolutional=False,
    is_resizable=True,
)
TIMM = BackboneFamily(
    published_files=(WEIGHTS_FILE,),
    has_text_tower=False,
    is_convolutional=True,
    is_resizable=False,
)
#: By the value of `backbone.kind` in `model.json`.
FAMILIES = {"siglip": SIGLIP, "timm": TIMM}
