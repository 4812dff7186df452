import shutil
from dataclasses import replace

import pytest
from scipy.special import logit

from engine.errors import TagwrightError
from engine.events import FileErrorNotice
from engine.inference.operations import locate_tag, tag_photos
from engine.models.config import MODEL_FILES, read_config
from engine.records import PhotoRef, TagSpec
from tests.trainer.training_fixture import KEYS, PHOTO_COLORS, TAGS, are_scores_equal
from trainer.adapters import head_training
from trainer.artifacts.provenance import read_training_hashes
from trainer.data import sampling
from trainer.records import CurvePoint, Example, RecipeOverrides
from trainer.train import train

both_heads = pytest.mark.parametrize("head", ["tiny", "tiny-tpoq"])


@pytest.fixture(scope="module")
def labeled_examples(training):
    return training.make_labeled_examples({"rex": ["yellow"], "site": ["cyan", "purple"]})


@pytest.fixture(scope="module")
def library(training):
    return tuple(training.make_library(12))


def make_positives(photos, key="rex"):
    return [Example(photo, (key,)) for photo in photos]


def get_results_by_key(report):
    return {tag.key: tag for tag in report.tags}


@both_heads
def test_learns_target_tags_and_leaves_others_unchanged(training, labeled_examples, library, head):
    job = training.make_job(labeled_examples, head)
    *events, report = training.collect_events(job)
    assert training.get_tagged_colors(job.output_directory, "rex") == {"yellow"}
    assert training.get_tagged_colors(job.output_directory, "site") == {"cyan", "purple"}
    others = [key for key in KEYS if key not in ("rex", "site")]
    before, after = (
        training.compute_scores(model, library, others) for model in (head, job.output_directory)
    )
    assert are_scores_equal(before, after)
    assert report.before.f1 == 0
    assert report.after.f1 > 95
    assert (report.photo_count, report.insufficient_data) == (64, False)
    result = get_results_by_key(report)["rex"]
    assert (result.positive_count, result.negative_count) == (8, 56)
    assert [event.epoch for event in events if isinstance(event, CurvePoint)][:2] == [1, 2]
    config = read_config(job.output_directory)
    assert config.taught.kind == config.head.kind
    assert config.version == report.version


@both_heads
def test_few_positives_suffice_despite_hidden_positives(training, library, head):
    model, report = training.train(
        make_positives(training.make_photos("purple", 4)), head, unlabeled_sample=library
    )
    assert training.get_tagged_colors(model, "rex") == {"purple"}
    assert get_results_by_key(report)["rex"].uncertain
    assert "too little data" in report.summary


def test_a_tag_whose_examples_are_one_group_cannot_be_tested(training, library):
    examples = [
        replace(example, group="burst")
        for example in make_positives(training.make_photos("cyan", 5))
    ]
    _, report = training.train(examples, unlabeled_sample=library)
    assert (report.saved, report.tags[0].outcome) == (False, "too-few")
    assert "one burst" in report.tags[0].message


def test_unrelated_examples_save_no_model(training, library):
    model, report = training.train(
        make_positives(training.make_library(1)), unlabeled_sample=library
    )
    assert not report.saved
    assert not model.exists()
    assert report.tags[0].outcome == "unreliable"
    assert "too little in common" in report.tags[0].message


def test_tag_with_one_example_is_reported_and_skipped(training, library):
    examples = make_positives(training.make_photos("cyan", 4)) + make_positives(
        training.make_photos("gray", 1), "site"
    )
    model, report = training.train(examples, unlabeled_sample=library)
    assert "Too few examples: Site." in report.summary
    assert [tag.key for tag in read_config(model).tags] == ["rex"]


def test_negatives_alone_remove_only_false_positives(training, library):
    assert training.get_tagged_colors("tiny", "dog") == {"red", "orange"}
    rejected = [Example(photo, negatives=("dog",)) for photo in training.make_photos("orange", 8)]
    model, _ = training.train(rejected, unlabeled_sample=library)
    assert training.get_tagged_colors(model, "dog") == {"red"}


def test_rejections_never_raise_a_score(training, library):
    rejected = [Example(photo, negatives=("dog",)) for photo in training.make_photos("orange", 1)]
    model, report = training.train(rejected, unlabeled_sample=library)
    before, after = (training.compute_scores(each, library, ["dog"]) for each in ("tiny", model))
    assert (after <= before + 1e-6).all()
    is_orange = [color == "orange" for color in PHOTO_COLORS for _ in range(12)]
    assert (logit(after[is_orange]) < logit(before[is_orange]) - 1).all()
    assert report.tags[0].outcome == "adjusted"


def test_labels_that_the_model_agrees_with_save_no_model(training, library):
    examples = make_positives(training.make_photos("red", 3), "dog")
    _, report = training.train(examples, unlabeled_sample=library)
    assert (report.saved, report.tags[0].outcome) == (False, "unchanged")


def test_rejecting_a_parent_lowers_its_untrained_children(training, library):
    rejected = [Example(photo, negatives=("dog",)) for photo in training.make_photos("orange", 8)]
    model, _ = training.train(rejected, unlabeled_sample=library)
    dog = next(tag for tag in TAGS if tag.key == "dog")
    tags = [dog, TagSpec("husky", dog.prompts, parent="dog")]
    photos = training.make_photos("orange", 3) + training.make_photos("red", 3)
    for directory, expected in (("tiny", [True] * 6), (model, [False] * 3 + [True] * 3)):
        events = tag_photos(training.engine, training.models / directory, tags, photos, ["husky"])
        results = [result for event in events if isinstance(event, list) for result in event]
        results.sort(key=lambda result: result.index)
        assert [result.reported_confidences[0] >= 0.5 for result in results] == expected


def test_a_large_job_trains_on_the_photos_outside_its_sample(
    training, labeled_examples, monkeypatch
):
    monkeypatch.setattr(sampling, "MAX_CHUNK_PHOTOS", 24)
    batch_sizes, mix_inputs = [], head_training.mix_inputs

    def record_batch(kind, inputs, targets, epoch, rng):
        batch_sizes.append(len(targets))
        return mix_inputs(kind, inputs, targets, epoch, rng)

    monkeypatch.setattr(head_training, "mix_inputs", record_batch)
    job = training.make_job(labeled_examples, overrides=RecipeOverrides(epochs=1))
    assert len(sampling.sample_examples(job).parts) == 2
    report = training.collect_events(job)[-1]
    # The final head sees every photo, and each of five folds' heads at least its four fifths.
    assert 5 * 64 <= sum(batch_sizes) <= 6 * 64
    assert report.photo_count == len(read_training_hashes(job.output_directory)) == 64
    assert get_results_by_key(report)["rex"].negative_count == 56
    assert training.get_tagged_colors(job.output_directory, "rex") == {"yellow"}
    assert not list(training.engine.cache_directory.glob("tmp*"))


def test_corrections_alone_do_not_invert_a_tag(training, library):
    examples = [Example(photo, negatives=("dog",)) for photo in training.make_photos("orange", 10)]
    examples += make_positives(training.make_photos("cyan", 3), "dog")
    model, _ = training.train(examples, unlabeled_sample=library)
    assert {"red"} <= training.get_tagged_colors(model, "dog") <= {"red", "cyan"}


def test_tag_that_regresses_on_validation_keeps_its_scores(training, library):
    wrong = training.make_labeled_examples({"dog": ["gray", "cyan"], "rex": ["yellow"]})
    right = training.make_labeled_examples(
        {"dog": ["red", "orange"], "rex": ["yellow"]}, per_color=3
    )
    model, report = training.train(wrong, validation=tuple(right))
    dog = get_results_by_key(report)["dog"]
    assert dog.outcome == "worse" and dog.after.f1 < dog.before.f1
    assert training.get_tagged_colors(model, "rex") == {"yellow"}
    before, after = (
        training.compute_scores(directory, library, ["dog"]) for directory in ("tiny", model)
    )
    assert are_scores_equal(before, after)
    assert read_training_hashes(model) == {example.photo.content_hash for example in wrong}


def test_adapter_leaves_out_of_domain_photos_unchanged(training):
    examples = training.make_labeled_examples(
        {"car": ["orange"]}, per_color=12, colors=["red", "orange"]
    )
    model, _ = training.train(examples)
    assert {"orange", "blue"} <= training.get_tagged_colors(model, "car")
    blue = training.make_photos("blue", 3)
    assert are_scores_equal(
        *(training.compute_scores(directory, blue, ["car"]) for directory in ("tiny", model))
    )


@both_heads
def test_a_second_round_on_other_tags_keeps_the_first_exactly(training, library, head):
    first, _ = training.train(
        make_positives(training.make_photos("yellow", 5)), head, unlabeled_sample=library
    )
    second, _ = training.train(
        make_positives(training.make_photos("cyan", 5), "site"), first, unlabeled_sample=library
    )
    assert are_scores_equal(
        *(training.compute_scores(model, library, ["rex"]) for model in (first, second))
    )
    assert training.get_tagged_colors(second, "site") == {"cyan"}
    assert len(read_training_hashes(second)) == 10


def test_new_examples_of_an_imported_models_tag_add_to_it(training, library):
    first, _ = training.train(
        make_positives(training.make_photos("yellow", 5)), unlabeled_sample=library
    )
    imported = shutil.copytree(first, f"{first}-copy", ignore=lambda _, x: {*x} - {*MODEL_FILES})
    second, _ = training.train(
        make_positives(training.make_photos("blue", 8)), imported, unlabeled_sample=library
    )
    assert training.get_tagged_colors(second, "rex") == {"yellow", "blue"}


def test_repeated_examples_replace_the_last_adapter(training, library):
    kept = make_positives(training.make_photos("yellow", 6))
    mistaken = make_positives(training.make_photos("orange", 6))
    first, _ = training.train(kept + mistaken, unlabeled_sample=library)
    assert "orange" in training.get_tagged_colors(first, "rex")
    corrected = [Example(example.photo, negatives=("rex",)) for example in mistaken]
    second, _ = training.train(kept + corrected, first, unlabeled_sample=library)
    assert training.get_tagged_colors(second, "rex") == {"yellow"}
    assert len(training.engine.load_model(second).adapters.adapters) == 1


def test_a_second_round_is_compared_with_the_first_rounds_held_out_scores(
    training, labeled_examples
):
    noisy = [
        replace(example, positives=example.negatives, negatives=example.positives)
        if index % 7 == 0
        else example
        for index, example in enumerate(labeled_examples)
    ]
    first, report = training.train(noisy)
    assert training.train(noisy, first)[1].before == report.after


@both_heads
def test_runs_are_seeded(training, labeled_examples, head):
    first, again, other = (
        training.train(labeled_examples, head, seed=seed)[1] for seed in (1, 1, 2)
    )
    assert first.version == again.version != other.version


def test_model_files_contain_no_paths_or_photo_data(training, labeled_examples):
    model, _ = training.train(labeled_examples)
    stored = b"".join(
        (model / name).read_bytes() for name in MODEL_FILES if (model / name).exists()
    )
    for private_text in (str(training.directory), labeled_examples[0].photo.content_hash, ".png"):
        assert private_text.encode() not in stored
    shapes = [
        tensor.shape for tensor in training.engine.load_model(model).adapters.state_dict().values()
    ]
    fewer = training.engine.load_model(training.train(labeled_examples[::2])[0])
    assert shapes == [tensor.shape for tensor in fewer.adapters.state_dict().values()]


def test_cancellation_leaves_no_files(training, labeled_examples, tmp_path):
    job = replace(training.make_job(labeled_examples), output_directory=tmp_path / "model")
    steps = len(training.collect_events(training.make_job(labeled_examples)))
    for stop in (1, steps // 2, steps - 1):
        events = train(training.engine, job)
        for _ in range(stop):
            next(events)
        events.close()
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("head", "settings"),
    [
        ("tiny", {"mixup": "soft", "overrides": RecipeOverrides(head={"graph": "co-occurrence"})}),
        ("tiny", {"mixup": "hard", "overrides": RecipeOverrides(head={"subgraphs": 0})}),
        (
            "tiny-tpoq",
            {"mixup": "soft", "overrides": RecipeOverrides(head={"queries_enter": "every"})},
        ),
        (
            "tiny-tpoq",
            {
                "mixup": "none",
                "overrides": RecipeOverrides(head={"exhaustive": True}, batch_size=7),
            },
        ),
    ],
)
def test_the_ablations_train(training, labeled_examples, head, settings):
    model, _ = training.train(labeled_examples, head, **settings)
    assert training.get_tagged_colors(model, "rex") == {"yellow"}
    assert settings["overrides"].head.items() <= read_config(model).taught.model_dump().items()


def test_trained_tag_has_a_heatmap(training, labeled_examples):
    model, _ = training.train(labeled_examples)
    *_, heatmap = locate_tag(training.engine, model, TAGS, labeled_examples[0].photo, "rex")
    assert heatmap.max() == 1 > heatmap.min()


def test_unreadable_photo_is_reported_and_conflicting_copies_are_unknown(
    training, labeled_examples
):
    missing = Example(PhotoRef("f" * 32, str(training.directory / "gone.jpg")), ("rex",))
    *events, report = training.collect_events(
        training.make_job(
            [*labeled_examples, missing, Example(labeled_examples[0].photo, ("rex",))]
        )
    )
    assert any(isinstance(event, FileErrorNotice) and "gone.jpg" in event.text for event in events)
    result = get_results_by_key(report)["rex"]
    assert (result.positive_count, result.negative_count) == (8, 55)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (RecipeOverrides(image_size=384), "full or paper mode only"),
        (RecipeOverrides(epochs=0), "'epochs' must be from 1"),
        (RecipeOverrides(head={"exhaustive": True}), "settings of gatn are"),
        (RecipeOverrides(head={"attention_heads": 0}), "at least 1"),
    ],
)
def test_invalid_overrides_are_rejected_by_name(training, labeled_examples, overrides, message):
    with pytest.raises(TagwrightError, match=message):
        training.train(labeled_examples, overrides=overrides)
