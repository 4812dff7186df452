"""The input and output records of training. Imports no torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from engine.events import StatusEvent
from engine.records import PhotoRef, TagSpec

Mode = Literal["quick", "full", "paper"]
MixupKind = Literal["restricted", "hard", "soft", "none"]
Outcome = Literal["learned", "adjusted", "unreliable", "worse", "rejected", "unchanged", "too-few"]

#: The label of each outcome in a report, in the order of its rows.
OUTCOME_LABELS: dict[Outcome, str] = {
    "learned": "Learned",
    "adjusted": "Adjusted",
    "unreliable": "Not suggested",
    "worse": "Kept as it was",
    "rejected": "Kept as it was",
    "unchanged": "Already right",
    "too-few": "Too few examples",
}

#: The minimum number of positives to train a tag. Near-duplicates and burst shots count once.
MIN_POSITIVES = 2
#: The maximum useful length of `TrainingJob.unlabeled_sample`.
UNLABELED_SAMPLE_SIZE = 800


@dataclass(frozen=True, slots=True)
class TargetTag:
    """A tag to train. `key` refers to a `TagSpec` of the job, and `name` is its full path."""

    key: str
    name: str


@dataclass(frozen=True, slots=True)
class Example:
    """The labels of one photo, as tag keys. A tag in neither tuple is unknown.

    Photos that share a `group` stay on one side of every validation split. So do near-duplicates
    and bursts, which are detected from features and `capture_time` (seconds, any origin).
    `fully_labeled` means that every tag was considered, as in a label file or for a reviewed photo,
    so the labels are an unbiased sample and not only corrections. `from_review` lists the tags for
    which the review queue selected the photo. Those labels are unbiased too.
    """

    photo: PhotoRef
    positives: tuple[str, ...] = ()
    negatives: tuple[str, ...] = ()
    group: str | None = None
    capture_time: float | None = None
    fully_labeled: bool = False
    from_review: tuple[str, ...] = ()
    perceptual_hash: bytes | None = None


@dataclass(frozen=True, slots=True)
class RecipeOverrides:
    """Changes to a mode's recipe. None keeps the recipe's value.

    `backbone` (a timm name) and `glove_file` apply to `paper`, `tuned_blocks` (the number of final
    backbone blocks to train) to `full`, and `image_size` to both. `head` overrides fields of the
    head's settings, which selects the papers' ablations: {"queries_enter": "every"}.
    """

    backbone: str | None = None
    image_size: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    tuned_blocks: int | None = None
    glove_file: Path | None = None
    head: dict[str, str | int | float | bool] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class TrainingJob:
    """A request to train from the model in `model_directory`, keeping its head architecture.

    `output_directory` must not exist. It is created atomically at the end, and only if the report
    is `saved`. `tags` is the whole active vocabulary, including `target_tags`. `unlabeled_sample`
    is a random sample of the library's other photos, used as contrast for tags with few negatives.
    If `validation` is empty, part of `examples` is held out.

    `full` and `paper` save their state in `checkpoint_directory`, and the same job resumes from it
    regardless of `output_directory`. With `estimate_only`, they stop after the `TimeEstimate` and
    yield no report.
    """

    model_directory: Path
    output_directory: Path
    tags: tuple[TagSpec, ...]
    target_tags: tuple[TargetTag, ...]
    examples: tuple[Example, ...]
    validation: tuple[Example, ...] = ()
    unlabeled_sample: tuple[PhotoRef, ...] = ()
    mode: Mode = "quick"
    mixup: MixupKind | None = None  # None selects the recipe's default.
    seed: int = 0
    overrides: RecipeOverrides = field(default_factory=RecipeOverrides)
    checkpoint_directory: Path | None = None
    estimate_only: bool = False


@dataclass(frozen=True, slots=True)
class TimeEstimate:
    """The predicted duration of `full` or `paper`, extrapolated from one timed step.

    The new model has its own backbone, so the library's features must be extracted again, at about
    `seconds_per_photo`.
    """

    seconds: float
    epochs: int
    seconds_per_photo: float
    resumed_epochs: int = 0


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """One epoch of the learning curve. `mean_ap` is on held-out photos, from 0 to 100."""

    epoch: int
    epochs: int
    loss: float
    mean_ap: float | None = None


@dataclass(frozen=True, slots=True)
class Quality:
    """Held-out metrics from 0 to 100: AP and F1 for one tag, or mAP and OF1 for several."""

    ap: float
    f1: float


@dataclass(frozen=True, slots=True)
class TagResult:
    """The result for one tag. Only "learned", "adjusted" and "unreliable" change its scores.

    `before` and `after` are None if they cannot be measured. `after` is that of the trained head,
    even if it was then suppressed or discarded. `uncertain` means that there were too few labels to
    measure a change reliably. `message` is one sentence for the user that explains the outcome.
    """

    key: str
    name: str
    positive_count: int
    negative_count: int
    outcome: Outcome
    message: str
    before: Quality | None = None
    after: Quality | None = None
    uncertain: bool = False


@dataclass(frozen=True, slots=True)
class TrainingReport:
    """The last event of training. If nothing was `saved`, `summary` gives the reason.

    `summary` is a few sentences for the user. `before` and `after` cover the measurable tags.
    `insufficient_data` means that even these aggregate metrics are mostly noise.
    """

    mode: Mode
    saved: bool
    summary: str
    #: The start of `summary`, which has no metric and no tag name.
    headline: str
    photo_count: int
    seconds: float
    tags: tuple[TagResult, ...]
    before: Quality | None = None
    after: Quality | None = None
    insufficient_data: bool = False
    version: str | None = None


type TrainingEvent = StatusEvent | TimeEstimate | CurvePoint | TrainingReport
