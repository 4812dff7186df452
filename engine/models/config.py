"""The schema of `model.json`. Imports no torch. The field names are its keys, and must not change.

A model is a directory with `model.json` and these safetensors files:

    head.safetensors      the base classifier, or the standalone head of the paper mode
    labels.safetensors    the reference tags' embeddings; built-in models share theirs
    taught.safetensors    if `taught` is set: the adapters for the trained tags
    backbone.safetensors  if `backbone.tuned` is set: the fine-tuned backbone weights
"""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from engine.backbones.families import FAMILIES, BackboneFamily
from engine.errors import TagwrightError

FORMAT_VERSION = 2
CONFIG_FILE = "model.json"
HEAD_FILE = "head.safetensors"
LABELS_FILE = "labels.safetensors"
ADAPTERS_FILE = "taught.safetensors"
BACKBONE_FILE = "backbone.safetensors"
MODEL_FILES = (CONFIG_FILE, HEAD_FILE, LABELS_FILE, ADAPTERS_FILE, BACKBONE_FILE)

# The upper bounds stop a corrupt or foreign file from specifying a network too large to load.
Width = Annotated[int, Field(ge=1, le=8192)]
Depth = Annotated[int, Field(ge=0, le=48)]
HubName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*$")]


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class BackboneSpec(FrozenModel):
    """A backbone and its preprocessing: all the inputs that cached features depend on.

    `source` is the repository of the published weights, and `tuned` is a digest of
    `backbone.safetensors`. `windows` lists SigLIP's region grids, each as (windows per image side,
    patches per window side).
    """

    kind: Literal["siglip", "timm"]
    source: HubName
    size: Annotated[int, Field(ge=32, le=1024)]
    windows: tuple[tuple[Depth, Depth], ...] = ()
    tuned: Annotated[str, Field(pattern=r"^[0-9a-f]+$")] | None = None

    @property
    def family(self) -> BackboneFamily:
        return FAMILIES[self.kind]

    @property
    def cache_key(self) -> str:
        """The feature cache's directory name. Any change to the JSON form orphans the cache."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]


class TpoqSettings(FrozenModel):
    """The defaults are the paper's. `queries_enter="every"` is the DETR baseline."""

    kind: Literal["tpoq"] = "tpoq"
    width: Width = 512
    attention_heads: Depth = 8
    encoder_layers: Depth = 1
    decoder_layers: Depth = 2
    queries: Width = 25
    exhaustive: bool = False
    queries_enter: Literal["first", "every"] = "first"
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    #: For a standalone head. The paper mode sets "single": each query predicts only its top class.
    predictions: Literal["independent", "single"] = Field(
        default="independent", exclude_if=lambda value: value == "independent"
    )


class GatnSettings(FrozenModel):
    """The defaults are the paper's: tau, p and k, and the first graph convolution's width.

    No sub-graphs means no attention layer. An `attention_width` of None means the number of tags.
    """

    kind: Literal["gatn"] = "gatn"
    threshold: float = 0.2
    neighbour_weight: float = 0.2
    subgraphs: Depth = 2
    attention_heads: Depth = 5
    attention_width: Width | None = None
    hidden_width: Width = 1024
    graph: Literal["cosine", "co-occurrence"] = "cosine"


HeadSettings = Annotated[TpoqSettings | GatnSettings, Field(discriminator="kind")]


class TrainedTag(FrozenModel):
    """A tag that the model was trained on. `name`, its path then, matches it in other libraries."""

    key: str
    name: str
    prompts: tuple[str, ...] = ()


class ModelConfig(FrozenModel):
    """The content of `model.json`. `tags` lists the trained tags, in the order of the weights.

    If `warm`, the head is residual and scores any tag from its prompts. Otherwise it is standalone,
    as in the papers, and scores only `tags`. `taught` holds the adapters' head settings. `version`
    differs between any two models that could give different scores.

    A format-2 model that was trained from a format-1 model may keep that model's adapters.
    `format1_taught` then holds their head settings.
    """

    format: int = FORMAT_VERSION
    version: str
    backbone: BackboneSpec
    head: HeadSettings
    warm: bool = True
    taught: HeadSettings | None = None
    format1_taught: HeadSettings | None = Field(
        default=None, exclude_if=lambda value: value is None
    )
    tags: tuple[TrainedTag, ...] = ()
    based_on: str | None = None
    created: str | None = None
    training: dict[str, Any] = {}

    @property
    def adapter_head(self) -> GatnSettings | TpoqSettings | None:
        """The head settings of the adapters of the current format."""
        return None if self.format == 1 else self.taught

    @property
    def format1_adapter_head(self) -> GatnSettings | TpoqSettings | None:
        return self.taught if self.format == 1 else self.format1_taught


def read_config(directory: Path) -> ModelConfig:
    """Read `model.json` in `directory`. Raise `TagwrightError` if it is invalid or too new."""
    path = directory / CONFIG_FILE
    try:
        fields = json.loads(path.read_bytes())
        format_version = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(format_version, int) and format_version > FORMAT_VERSION:
            raise TagwrightError(
                f"The model in {directory} was made by a newer Tagwright. Upgrade to use it."
            )
        return ModelConfig.model_validate(fields)
    except ValidationError as error:
        first_error = error.errors()[0]
        error_message = f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}"
    except (OSError, ValueError, RecursionError) as error:
        error_message = str(error)
    raise TagwrightError(
        f"{directory} is damaged or is not a Tagwright model ({error_message}). "
        "Choose another model."
    )


def write_config(directory: Path, config: ModelConfig) -> None:
    (directory / CONFIG_FILE).write_text(config.model_dump_json(indent=1), encoding="utf-8")
