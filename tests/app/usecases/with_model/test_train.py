from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from app.catalog.schema import metadata
from app.usecases.browsing.queries import get_photo_ids_at, get_tag_tree
from app.usecases.editing.decisions import edit_tags
from app.usecases.editing.vocabulary import change_tag, merge_tags
from app.usecases.models.store import get_active_model_name
from app.usecases.tagging.scoring_context import build_scoring_context
from app.usecases.training import examples
from app.usecases.training.train import count_decisions_since_training, train_from_decisions
from engine.events import Progress, run_job
from tests.fixtures.images import make_xmp
from trainer.records import TrainingReport

PURPLE_STEMS = [f"purple{index}" for index in range(8)]


@pytest.fixture
def rex_directory(tagwright, tagged_directory):
    """Five of the eight purple photos have a tag whose name gives the model no hint."""
    tagwright(
        "edit", *(tagged_directory / f"purple{index}.png" for index in range(5)), "--add", "Rex"
    )
    return tagged_directory


def edit_photo(library, photo, **options):
    edit_tags(library, get_photo_ids_at(library, [photo]), **options)


def get_example_labels(library):
    with library.catalog.read() as connection:
        example_set = examples.build_examples_from_decisions(
            connection, build_scoring_context(library)
        )
    return {
        example.photo.path.rpartition("photos")[2][1:-4]: (example.positives, example.negatives)
        for example in example_set.examples
    }


def test_examples_contain_only_user_labels(library, tagged_directory):
    edit_photo(library, tagged_directory / "red0.png", add=["Pets|Rex"])
    edit_photo(library, tagged_directory / "red1.png", add=["Pets"])
    edit_photo(library, tagged_directory / "green0.png", reject=["Pets"])
    edit_photo(library, tagged_directory / "blue0.png", reviewed=True)
    edit_photo(library, tagged_directory / "red2.png", add=["Later"])
    edit_photo(library, tagged_directory / "red3.png", add=["Muted"])
    change_tag(library, "Muted", never_suggest=True)
    pets_key, rex_key = (get_tag_tree(library).resolve_tag(name).key for name in ("Pets", "Rex"))
    labels = get_example_labels(library)
    assert labels.pop("blue0")[0] == ("car",)
    assert set(get_example_labels(library)["blue0"][1]) == {pets_key, rex_key}
    assert labels == {
        "red0": ((pets_key, rex_key), ()),
        "red1": ((pets_key,), ()),
        "green0": ((), (pets_key, rex_key)),
        "red2": (("|later",), ()),
    }


def test_keyword_on_a_single_file_is_not_a_target(tagwright, library, tagged_directory):
    (tagged_directory / "red0.png.xmp").write_bytes(make_xmp("Twice", paths=["Places|Once"]))
    (tagged_directory / "red1.png.xmp").write_bytes(make_xmp("Twice"))
    tagwright("scan")
    assert get_example_labels(library) == {"red0": (("|twice",), ()), "red1": (("|twice",), ())}


def test_merged_tag_shares_the_labels_of_its_successor(library, tagged_directory):
    merge_tags(library, ["Cat"], "Dog")
    edit_photo(library, tagged_directory / "green0.png", reject=["Dog"])
    assert set(get_example_labels(library)["green0"][1]) == {"dog", "cat"}


def test_train_a_tag_and_roll_back(tagwright, library, rex_directory, find_stems):
    assert count_decisions_since_training(library) == 5
    cat_stems = find_stems("cat")
    result = tagwright("train")
    assert "purple7.png  +Rex" in result.out
    assert "now taught-1" in result.out
    assert (find_stems("Rex"), find_stems("cat")) == (PURPLE_STEMS, cat_stems)
    assert count_decisions_since_training(library) == 0

    tagwright("tags", "rename", "Rex", "Bello")
    assert "No photo needed" in tagwright("tag").out
    assert find_stems("Bello") == PURPLE_STEMS

    assert "now tiny" in tagwright("models", "rollback").out
    assert find_stems("Bello") == PURPLE_STEMS[:5]
    assert count_decisions_since_training(library) == 5


def test_decisions_survive_rescan_retag_retrain_and_head_change(
    tagwright, library, rex_directory, find_stems
):
    tagwright("edit", rex_directory / "red0.png", "--reject", "Dog")
    for command in (
        ["scan"],
        ["tag", "--model", "tiny-tpoq"],
        ["train"],
        ["train", "--model", "tiny-tpoq"],
        ["models", "use", "tiny"],
    ):
        tagwright(*command)
        assert "red0" not in find_stems("dog")
        assert "red1" in find_stems("dog")
        assert set(PURPLE_STEMS[:5]) <= set(find_stems("Rex"))


def test_switching_head_retrains(tagwright, library, rex_directory, find_stems, monkeypatch):
    monkeypatch.setattr("app.usecases.training.train.BUILT_IN_MODELS", ("tiny", "tiny-tpoq"))
    tagwright("train", "--name", "First try")
    assert "now taught-1" in tagwright("models", "use", "tiny-tpoq").out
    assert build_scoring_context(library).model.config.head.kind == "tpoq"
    assert find_stems("Rex") == PURPLE_STEMS
    tagwright("models", "use", "tiny", "--untrained")
    assert find_stems("Rex") == PURPLE_STEMS[:5]


def test_only_own_tags(tagwright, rex_directory, find_stems):
    tagwright("train", "--only-own-tags")
    assert (find_stems("Rex"), find_stems("cat")) == (PURPLE_STEMS, [])


def test_canceled_run_changes_nothing(library, rex_directory):
    def dump_state():
        with library.catalog.read() as connection:
            rows = [connection.execute(select(table)).all() for table in metadata.tables.values()]
        return rows, sorted(library.directories.models.iterdir())

    before = dump_state()
    job = train_from_decisions(library)
    next(event for event in job if isinstance(event, Progress) and event.unit == "steps")
    job.close()
    assert dump_state() == before


def test_too_few_examples_are_reported_and_no_model_is_saved(library, tagged_directory):
    edit_photo(library, tagged_directory / "purple0.png", add=["Rex"])
    outcome = run_job(train_from_decisions(library))
    assert isinstance(outcome.report, TrainingReport)
    assert [(tag.name, tag.outcome) for tag in outcome.report.tags] == [("Rex", "too-few")]
    assert (outcome.model_name, get_active_model_name(library)) == (None, "tiny")


def test_train_from_a_label_file(tagwright, library, photo_directory, find_stems):
    rows = (
        f"{file.name},{'Site-B' if 'purple' in file.name else ''}"
        for file in photo_directory.iterdir()
    )
    labels_path = photo_directory / "labels.csv"
    labels_path.write_text("\n".join(["path,tags", *rows]))
    assert "Saved as sites" in tagwright("train", "--labels", labels_path, "--name", "sites").out
    assert get_active_model_name(library) == "tiny"
    tagwright("tag", photo_directory)
    assert find_stems("site-b") == []

    result = tagwright("evaluate", "--labels", labels_path, "--model", "sites")
    assert result.lines[0].split() == ["mAP", "100.00"]
    assert "trained on 32 of these 32" in result.err
    tagwright("models", "use", "sites")
    assert find_stems("site-b") == PURPLE_STEMS


def test_training_without_improvement_saves_a_copy(tagwright, library, photo_directory):
    labels_path = photo_directory / "labels.csv"
    labels_path.write_text("path,tags\nred0.png,dog\ngreen0.png,cat\n")
    assert "Nothing improved" in tagwright("train", "--labels", labels_path, "--name", "same").out
    scores = [
        tagwright("evaluate", "--labels", labels_path, "--model", model_name).out
        for model_name in ("same", "tiny")
    ]
    assert scores[0] == scores[1]
    [model_line] = (line for line in tagwright("models", "list").lines if " same " in line)
    assert "a copy of tiny" in model_line and f"{datetime.now(UTC):%Y-}" in model_line


@pytest.mark.parametrize(
    ("options", "code", "expected_error"),
    [
        ([], 1, "nothing to learn from"),
        (["--name", "TINY"], 1, "already a model"),
        (["--name", "../out"], 1, "not a valid model name"),
        (["--name", "con"], 1, "not a valid model name"),
        (["--labels", "absent.csv"], 1, "Cannot read"),
        (["--mode", "slow"], 2, "quick"),
        (["--exhaustive", "--head", "gatn"], 2, "are for --head tpoq"),
        (["--estimate"], 2, "--mode full"),
    ],
)
def test_invalid_options_fail_before_the_worker_starts(
    tagwright, tiny_model, worker, options, code, expected_error
):
    assert expected_error in tagwright("train", *options, code=code).err
    assert worker.calls == []


def test_report_omits_many_tags_with_too_few_examples(tagwright, tagged_directory):
    tagwright("edit", *tagged_directory.glob("purple*"), "--add", "Rex")
    tagwright(
        "edit", tagged_directory / "red0.png", *(f"--add=Once {index}" for index in range(12))
    )
    lines = tagwright("train").lines
    assert lines[1].startswith("Rex") and not any(line.startswith("Once") for line in lines)
    assert "Too few examples: Once" in "".join(lines)
