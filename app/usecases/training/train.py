"""Train a model from the catalog's decisions or from a label file, and install the result."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from app.catalog.assignments import decisions, training_queries
from app.catalog.change_set import ChangeSet
from app.catalog.database.location import check_not_catalog
from app.catalog.settings import read_settings, write_settings
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.models.management import (
    enable_trained_tags,
    remap_tag_keys,
    replace_trained_tags,
    use_model,
)
from app.usecases.models.store import (
    StoredModel,
    copy_model,
    generate_unique_name,
    get_active_model_name,
    install_model,
    open_model,
    set_active_model,
    stage_model,
    validate_new_name,
)
from app.usecases.tagging.scoring_context import ScoringContext, build_scoring_context
from app.usecases.tagging.tag_photos import tag_photos
from app.usecases.training.examples import (
    ExampleSet,
    build_examples_from_decisions,
    build_examples_from_labels,
    sample_unlabeled_photos,
)
from app.usecases.training.labeled_dataset import load_labeled_dataset
from app.usecases.training.tag_diff import AssignmentSnapshot, ChangedPhoto
from app.worker.protocol import Train
from engine.errors import TagwrightError
from engine.events import Notice
from engine.models.config import ModelConfig, TrainedTag, read_config, write_config
from engine.models.registry import BUILT_IN_MODELS
from engine.records import DeviceName
from trainer.records import Example, MixupKind, Mode, RecipeOverrides, TrainingJob, TrainingReport


@dataclass(frozen=True, slots=True)
class TrainingOptions:
    """`base_model` names the model to start from (default: the active one), and `name` the result.

    A `head` other than the base model's selects the built-in model with that head and the same
    image size. `validation_path` is a label file. In the `full` and `paper` modes, `resume`
    continues an interrupted run, and `estimate_only` stops after the `TimeEstimate`.
    """

    base_model: str | None = None
    head: Literal["tpoq", "gatn"] | None = None
    mode: Mode = "quick"
    mixup: MixupKind | None = None
    seed: int = 0
    name: str | None = None
    device: DeviceName | None = None
    validation_path: Path | None = None
    overrides: RecipeOverrides = field(default_factory=RecipeOverrides)
    resume: bool = True
    estimate_only: bool = False
    only_own_tags: bool = False


@dataclass(frozen=True, slots=True)
class TrainingOutcome:
    """`model_name` is None if no model was saved. `report` is None only with `estimate_only`."""

    model_name: str | None
    previous_model_name: str
    report: TrainingReport | None
    changed_photos: tuple[ChangedPhoto, ...] = ()


class _Architecture(NamedTuple):
    head: str
    backbone: str
    image_size: int


def count_decisions_since_training(library: Library) -> int:
    """Count the decisions and reviewed marks made since the active model was last trained."""
    version = open_model(library).config.version
    with library.catalog.read() as connection:
        training_time_ms = training_queries.get_last_training_time(connection, version)
        return decisions.count_decisions_since(connection, training_time_ms)


def train_from_decisions(
    library: Library, options: TrainingOptions | None = None
) -> Job[TrainingOutcome]:
    """Train on the catalog's labels, activate the result and retag the library.

    Yields the trainer's events, and its report just after the model is installed. Canceling before
    that changes nothing. After it, any `tag_photos` run completes the retagging.
    """
    options = options or TrainingOptions()
    previous_name = get_active_model_name(library)
    context = _build_base_context(library, options)
    start_time_ms = decisions.get_time_ms()
    with library.catalog.read() as connection:
        example_set = build_examples_from_decisions(connection, context)
    name = None
    with stage_model(library.directories) as staged_directory:
        report = yield from _run_trainer(library, context, example_set, options, staged_directory)
        if report is None:
            return TrainingOutcome(None, previous_name, None)
        model = context.model
        trained_keys = [tag.key for tag in report.tags if tag.outcome != "too-few"]
        snapshot = AssignmentSnapshot(library, trained_keys)
        changes = ChangeSet(settings=True)
        with library.catalog.write() as connection:
            if report.saved:
                name = options.name or generate_unique_name(
                    library.directories, "taught", numbered=True
                )
                model = _install_trained_model(library, staged_directory, name, model)
                set_active_model(connection, name)
                changes |= enable_trained_tags(connection, model)
                if options.only_own_tags:
                    write_settings(connection, only_own_tags=True)
                    changes |= ChangeSet(all_photos=True)
            training_queries.record_training_time(connection, model.config.version, start_time_ms)
    yield changes
    yield report
    if not name:
        return TrainingOutcome(None, previous_name, report)
    yield from tag_photos(library, scan=False, device=options.device)
    return TrainingOutcome(name, previous_name, report, snapshot.sample_changed_photos())


def train_from_labels(
    library: Library, labels_path: Path, options: TrainingOptions | None = None
) -> Job[TrainingOutcome]:
    """Train on `labels_path`, save the result without activating it, and create the new tags.

    If training improves nothing, the saved model is a copy of the base model.
    """
    options = options or TrainingOptions()
    context = _build_base_context(library, options)
    check_not_catalog(labels_path, library.catalog.path)
    dataset = yield from load_labeled_dataset(context, labels_path, "trainval")
    example_set = build_examples_from_labels(dataset)
    with stage_model(library.directories) as staged_directory:
        report = yield from _run_trainer(library, context, example_set, options, staged_directory)
        if report is None:
            return TrainingOutcome(None, get_active_model_name(library), None)
        if not report.saved:
            # A script's next command expects the name to exist, and the base is the best model.
            copy_model(context.model, staged_directory)
        name = options.name or generate_unique_name(
            library.directories, labels_path.absolute().stem
        )
        config = _add_zero_shot_tags(read_config(staged_directory), context, example_set, report)
        with library.catalog.write() as connection:
            config = remap_tag_keys(connection, config, example_set.target_tags)
            write_config(staged_directory, config)
            _install_trained_model(library, staged_directory, name, context.model)
    yield ChangeSet(vocabulary=True, settings=True)
    yield report
    return TrainingOutcome(name, get_active_model_name(library), report)


def _add_zero_shot_tags(
    config: ModelConfig, context: ScoringContext, example_set: ExampleSet, report: TrainingReport
) -> ModelConfig:
    """Add to `config` the new tags that training did not improve, to score them by prompt."""
    known_keys = context.specs.keys() | {tag.key for tag in config.tags}
    zero_shot_tags = [
        TrainedTag(key=tag.key, name=tag.name, prompts=example_set.specs[tag.key].prompts)
        for tag in report.tags
        if config.warm
        and tag.key not in known_keys
        and tag.outcome not in ("too-few", "unreliable")
    ]
    return replace_trained_tags(config, [*config.tags, *zero_shot_tags])


def switch_model(library: Library, name: str, retrain: bool = True) -> Job[str]:
    """Activate the model `name`, retag, and return the name of the model that is then active.

    With `retrain`, a built-in model of another architecture is first trained on the catalog's
    labels, if the active model was.
    """
    target = open_model(library, name)
    if retrain and _should_retrain(library, target):
        yield Notice(f"Training {target.name} on your corrections.")
        outcome = yield from train_from_decisions(library, TrainingOptions(base_model=target.name))
        if outcome.model_name:
            return outcome.model_name
    yield use_model(library, target.name)
    yield from tag_photos(library, scan=False)
    return target.name


def _should_retrain(library: Library, target: StoredModel) -> bool:
    try:
        active = open_model(library)
    except TagwrightError:
        # Switching must work when the active model is damaged, since it is the remedy.
        return False
    with library.catalog.read() as connection:
        training_time_ms = training_queries.get_last_training_time(
            connection, active.config.version
        )
        labeled_tag_ids = training_queries.get_labeled_tag_ids(connection)
    if not (training_time_ms and labeled_tag_ids and active.config.tags):
        return False
    return target.name in BUILT_IN_MODELS and _get_architecture(target) != _get_architecture(active)


def _get_architecture(model: StoredModel) -> _Architecture:
    backbone = model.config.backbone
    return _Architecture(model.config.head.kind, backbone.source, backbone.size)


def _build_base_context(library: Library, options: TrainingOptions) -> ScoringContext:
    """Validate `options.name`, and return the scoring context of the model to start from."""
    if options.name:
        validate_new_name(library.directories, options.name)
    base_model = open_model(library, options.base_model)
    if options.head is None or options.head == base_model.config.head.kind:
        return build_scoring_context(library, base_model.name)
    architecture = _get_architecture(base_model)._replace(head=options.head)
    matching_names = (
        name
        for name in BUILT_IN_MODELS
        if _get_architecture(open_model(library, name)) == architecture
    )
    return build_scoring_context(library, next(matching_names, options.head))


def _run_trainer(
    library: Library,
    context: ScoringContext,
    example_set: ExampleSet,
    options: TrainingOptions,
    output_directory: Path,
) -> Job[TrainingReport | None]:
    """Train in the worker. Yield its events, and return its report."""
    validation: tuple[Example, ...] = ()
    if options.validation_path:
        check_not_catalog(options.validation_path, library.catalog.path)
        dataset = yield from load_labeled_dataset(context, options.validation_path, "val")
        validation = build_examples_from_labels(dataset).examples
    with library.catalog.read() as connection:
        device = options.device or read_settings(connection).device
        unlabeled_sample = sample_unlabeled_photos(
            connection, context.cache, example_set.examples + validation, options.seed
        )
    job = TrainingJob(
        model_directory=context.model.directory,
        output_directory=output_directory,
        tags=tuple((context.specs | example_set.specs).values()),
        target_tags=example_set.target_tags,
        examples=example_set.examples,
        validation=validation,
        unlabeled_sample=unlabeled_sample,
        mode=options.mode,
        mixup=options.mixup,
        seed=options.seed,
        overrides=options.overrides,
        checkpoint_directory=library.directories.checkpoints if options.resume else None,
        estimate_only=options.estimate_only,
    )
    report = None
    with closing(library.worker.send_request(Train(job, device))) as events:
        for event in events:
            if isinstance(event, TrainingReport):
                report = event
            else:
                yield event
    return report


def _install_trained_model(
    library: Library, staged_directory: Path, name: str, base_model: StoredModel
) -> StoredModel:
    config = read_config(staged_directory).model_copy(update={"based_on": base_model.name})
    write_config(staged_directory, config)
    install_model(library.directories, staged_directory, name)
    return StoredModel(name, library.directories.models / name, config)
