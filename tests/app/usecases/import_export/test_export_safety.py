"""An export replaces only an earlier export, and importing it again changes nothing."""

import json
import zipfile

import pytest

from app.catalog.assignments.decisions import set_decisions
from app.catalog.assignments.review_answers import get_review_answers
from app.files.formats.output_validation import ForceRequiredError
from app.usecases.editing import decisions, history, vocabulary
from app.usecases.import_export.exporter import export_tags
from app.usecases.import_export.importer import import_tags
from app.usecases.import_export.keyword_lists import export_keywords, import_keywords
from app.usecases.models.exporter import export_model
from engine.errors import TagwrightError
from engine.events import run_job
from engine.models.config import TrainedTag, read_config, write_config
from engine.models.registry import BUILT_IN_MODELS, get_built_in_directory
from tests.fixtures.catalog import open_catalog_fixture
from trainer.data.dataset_readers import read_dataset
from trainer.metrics import NEGATIVE, POSITIVE, UNKNOWN

catalog = pytest.fixture(open_catalog_fixture)
EXTENSIONS = ["csv", "jsonl", "sqlite", "json"]


@pytest.fixture
def photo_ids(catalog):
    """Create every kind of assignment, including tags whose exported paths collide."""
    library = catalog.library
    first = catalog.add_photo("a.jpg", {"Park": 0.9}, keywords=["Beach", "Trips|Zürich"])
    second = catalog.add_photo("b.jpg", {"Poodle": 0.9}, keywords=["Clinic|Odile"])
    decisions.edit_tags(library, [first], add=["School|Odile", "Clinic|Imre"], reject=["Hot dog"])
    for name in ("Clinic", "School"):
        vocabulary.change_tag(library, name, exported=False)
    rows = [(second, catalog.get_tag_id("Cat"), True), (second, catalog.get_tag_id("Park"), False)]
    with library.edit("Review") as step:
        set_decisions(step.connection, rows, from_review=True)
    return [first, second]


def run_export(catalog, path, photo_ids=None, **options):
    return run_job(export_tags(catalog.library, path, photo_ids, **options))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", "path,tags\na.jpg,Odile\n"),
        ("saved.csv", "path,tags,confirmed,rejected\r\n/a.jpg,Odile,Odile,\r\n"),
        ("package.json", '{"name": "album"}'),
        ("labels.jsonl", '{"path": "a.jpg", "tags": []}\n'),
    ],
)
def test_foreign_file_requires_force(catalog, photo_ids, tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content.encode())
    with pytest.raises(ForceRequiredError, match="not an earlier export"):
        run_export(catalog, path)
    assert path.read_bytes() == content.encode()
    run_export(catalog, path, force=True)
    assert b"Imre" in path.read_bytes()


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_empty_export_and_read_only_file_require_force(catalog, photo_ids, tmp_path, extension):
    path = tmp_path / f"tags.{extension}"
    for selection in ([], [], photo_ids[:1], photo_ids):
        run_export(catalog, path, selection)
    content = path.read_bytes()
    with pytest.raises(ForceRequiredError, match="empty"):
        run_export(catalog, path, [])
    path.chmod(0o444)
    with pytest.raises(ForceRequiredError, match="read-only"):
        run_export(catalog, path, photo_ids[:1])
    assert path.read_bytes() == content
    run_export(catalog, path, [], force=True)
    assert b"a.jpg" not in path.read_bytes()


def test_captions_survive_empty_export_and_read_only_ones_are_kept(catalog, photo_ids, tmp_path):
    run_export(catalog, directory := tmp_path / "captions", format_key="txt")
    with pytest.raises(ForceRequiredError, match="empty"):
        run_export(catalog, directory, [], format_key="txt")
    (caption_path := directory / "a.txt").chmod(0o444)
    decisions.edit_tags(catalog.library, photo_ids, add=["Regatta"])
    assert run_export(catalog, directory, format_key="txt").skipped_captions == (str(caption_path),)
    assert "Regatta" not in caption_path.read_text(encoding="utf-8")
    assert "Regatta" in (directory / "b.txt").read_text(encoding="utf-8")


def test_force_does_not_replace_photo_or_catalog(catalog, tmp_path):
    for path in (tmp_path / "a.jpg", catalog.library.directories.catalog):
        with pytest.raises(TagwrightError, match="Choose another name"):
            run_export(catalog, path, format_key="csv", force=True)


def test_keyword_list_replaces_only_unedited_export(catalog, tmp_path):
    export_keywords(catalog.library, path := tmp_path / "keywords.txt")
    with pytest.raises(ForceRequiredError, match="empty"):
        export_keywords(catalog.library, path, user_defined_only=True)
    vocabulary.add_tag(catalog.library, "Regatta")
    export_keywords(catalog.library, path)
    path.write_bytes(path.read_bytes() + b"Typed by hand\n")
    with pytest.raises(ForceRequiredError, match="not an earlier export"):
        export_keywords(catalog.library, path)
    export_keywords(catalog.library, path, force=True)
    assert b"Regatta" in path.read_bytes() and b"Typed" not in path.read_bytes()


@pytest.mark.parametrize("extension", EXTENSIONS[:3])
def test_importing_own_export_changes_nothing(catalog, photo_ids, tmp_path, extension):
    before = catalog.dump_state()
    run_export(catalog, path := tmp_path / f"tags.{extension}")
    assert not run_job(import_tags(catalog.library, path)).changes
    assert catalog.dump_state() == before


def test_importing_own_keyword_list_changes_nothing(catalog, photo_ids, tmp_path):
    before = catalog.dump_state()
    export_keywords(catalog.library, path := tmp_path / "keywords.txt")
    assert not import_keywords(catalog.library, path)
    assert catalog.dump_state() == before


@pytest.mark.parametrize("extension", EXTENSIONS[:3])
def test_import_restores_review_answers(catalog, photo_ids, tmp_path, extension):
    run_export(catalog, path := tmp_path / f"tags.{extension}")
    history.undo_edit(catalog.library)
    decisions.edit_tags(catalog.library, photo_ids, clear=["Imre"])
    summary = run_job(import_tags(catalog.library, path))
    assert (summary.positive_count, summary.negative_count, summary.new_tags) == (2, 1, ())
    with catalog.library.catalog.read() as connection:
        answers = get_review_answers(connection, photo_ids)
    assert answers == {photo_ids[1]: [catalog.get_tag_id("Cat"), catalog.get_tag_id("Park")]}


@pytest.mark.parametrize("extension", ["csv", "json"])
def test_suggestions_in_export_are_not_training_labels(catalog, photo_ids, tmp_path, extension):
    run_export(catalog, path := tmp_path / f"tags.{extension}")
    label_file = read_dataset(path)
    assert dict(zip(label_file.tags, label_file.to_matrix()[1].tolist(), strict=True)) == (
        dict.fromkeys(label_file.tags, UNKNOWN)
        | {"Animals|Cat": POSITIVE, "Odile": POSITIVE, "Places|Park": NEGATIVE}
    )
    assert label_file.rows[1].suggested == ("Animals|Dog|Poodle",)
    assert label_file.rows[1].from_review == ("Animals|Cat", "Places|Park")


def test_csv_starts_with_byte_order_mark(catalog, photo_ids, tmp_path):
    run_export(catalog, path := tmp_path / "tags.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbfpath,tags,")


def test_model_export_omits_private_names(catalog, photo_ids, directories, tmp_path):
    config = read_config(get_built_in_directory(next(iter(BUILT_IN_MODELS))))
    (model_directory := directories.models / "family").mkdir(parents=True)
    tags = (TrainedTag(key="|clinic|imre", name="Clinic|Imre"),)
    write_config(model_directory, config.model_copy(update={"tags": tags}))
    path = export_model(catalog.library, "family", tmp_path)
    assert b"linic" not in path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("model.json"))["tags"][0]["name"] == "Imre"
    vocabulary.change_tag(catalog.library, "Imre", exported=False)
    with pytest.raises(ForceRequiredError, match=r"not for export: Clinic\|Imre"):
        export_model(catalog.library, "family", tmp_path / "other")
    assert not (tmp_path / "other").exists()
