"""The hyperparameters of each training mode, and the validation of overrides."""

from dataclasses import dataclass, fields, replace
from typing import Literal

from pydantic import ValidationError

from engine.errors import TagwrightError
from engine.models.config import GatnSettings, HeadSettings, ModelConfig, TpoqSettings
from trainer.records import MixupKind, TrainingJob


@dataclass(frozen=True, slots=True)
class Recipe:
    """Hyperparameters. An `image_size` of None keeps the starting model's.

    `tuned_blocks` is the number of final backbone blocks to train.
    """

    head: HeadSettings
    epochs: int
    batch_size: int
    mixup: MixupKind = "restricted"
    backbone: str = ""
    image_size: int | None = None
    tuned_blocks: int = 0


QUICK_EPOCHS, QUICK_BATCH_SIZE = 6, 256
#: Adapter heads are small, because they train on a few dozen photos and run on every retag.
ADAPTER_HEADS: dict[Literal["gatn", "tpoq"], HeadSettings] = {
    "gatn": GatnSettings(attention_heads=2, attention_width=8, hidden_width=32),
    "tpoq": TpoqSettings(width=32, attention_heads=2, encoder_layers=0, queries=8, dropout=0),
}
_PAPER_RECIPES = {
    "tpoq": Recipe(
        TpoqSettings(predictions="single"),
        epochs=40,
        batch_size=32,
        mixup="restricted",
        backbone="resnet101.tv_in1k",
        image_size=288,
    ),
    "gatn": Recipe(
        GatnSettings(),
        epochs=50,
        batch_size=16,
        mixup="none",
        backbone="resnext101_32x16d.fb_swsl_ig1b_ft_in1k",
        image_size=448,
    ),
}
_ALLOWED_MODES = {
    "backbone": ("paper",),
    "glove_file": ("paper",),
    "tuned_blocks": ("full",),
    "image_size": ("full", "paper"),
}
_LIMITS = {
    "epochs": (1, 10_000),
    "batch_size": (1, 4096),
    "tuned_blocks": (1, 48),
    "image_size": (32, 1024),
}
#: Error messages name an override by its command-line option.
_OPTION_NAMES = {
    "batch_size": "batch",
    "tuned_blocks": "blocks",
    "image_size": "size",
    "glove_file": "glove",
}


def build_recipe(job: TrainingJob, base_config: ModelConfig) -> Recipe:
    """Return the recipe of `job.mode` with `job.overrides` applied.

    Raise `TagwrightError` if an override is out of range or does not apply to the mode.
    """
    overrides = {
        field.name: value
        for field in fields(job.overrides)
        if (value := getattr(job.overrides, field.name)) is not None and field.name != "head"
    }
    for name, value in overrides.items():
        option = _OPTION_NAMES.get(name, name)
        if job.mode not in (modes := _ALLOWED_MODES.get(name, (job.mode,))):
            raise TagwrightError(f"'{option}' is a setting of the {' or '.join(modes)} mode only.")
        if name in _LIMITS:
            minimum, maximum = _LIMITS[name]
            if not minimum <= value <= maximum:
                raise TagwrightError(f"'{option}' must be from {minimum} to {maximum:,}.")
    if overrides.pop("glove_file", None) and base_config.head.kind != "gatn":
        raise TagwrightError("Only GATN uses GloVe vectors. Start from the model 'gatn'.")
    head = base_config.adapter_head or ADAPTER_HEADS[base_config.head.kind]
    recipe = {
        "quick": Recipe(head, epochs=QUICK_EPOCHS, batch_size=QUICK_BATCH_SIZE),
        "full": Recipe(head, epochs=6, batch_size=16, tuned_blocks=2),
        "paper": _PAPER_RECIPES[base_config.head.kind],
    }[job.mode]
    head = _apply_head_overrides(recipe.head, job)
    if job.mode != "paper" and base_config.adapter_head and head != base_config.adapter_head:
        raise TagwrightError(
            "A trained model's head cannot be changed. Start from a built-in model instead."
        )
    return replace(recipe, head=head, mixup=job.mixup or recipe.mixup, **overrides)


def _apply_head_overrides(head: HeadSettings, job: TrainingJob) -> HeadSettings:
    try:
        head = type(head).model_validate(head.model_dump() | job.overrides.head)
    except ValidationError as error:
        first_error = error.errors()[0]
        names = ", ".join(name for name in type(head).model_fields if name != "kind")
        raise TagwrightError(
            f"The head setting '{first_error['loc'][0]}' is invalid ({first_error['msg']}). "
            f"The settings of {head.kind} are: {names}."
        ) from error
    if not head.attention_heads or (head.kind == "tpoq" and head.width % head.attention_heads):
        raise TagwrightError("'attention_heads' must be at least 1, and divide T-POQ's 'width'.")
    return head
