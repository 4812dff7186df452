import shutil
import zipfile

import pytest

from app.usecases.browsing.queries import get_photo_ids_at, get_photo_rows, get_tag_tree
from app.usecases.models.management import list_models
from app.usecases.models.store import get_active_model_name
from engine.models.archive import pack_model
from tests.fixtures.tiny_model import install_tiny_models

PURPLE_STEMS = [f"purple{index}" for index in range(8)]


def test_list_use_and_delete(tagwright, library):
    assert [line.split()[1] for line in tagwright("models", "list").lines if line[0] == "*"] == [
        "tiny"
    ]
    assert "library's model" in tagwright("models", "delete", "tiny", code=1).err
    assert "built in" in tagwright("models", "delete", "gatn", code=1).err
    assert "no model '..'" in tagwright("models", "delete", "..", code=1).err
    tagwright("models", "use", "tiny-tpoq")
    tagwright("models", "delete", "tiny")
    assert [path.name for path in library.directories.models.iterdir()] == ["tiny-tpoq"]
    assert "no earlier model" in tagwright("models", "rollback", code=1).err


def test_damaged_model_is_reported_and_can_be_replaced(tagwright, library, tiny_model):
    (tiny_model / "model.json").write_text("{")
    assert "damaged" in tagwright("tag", code=1).err
    assert [model.name for model in list_models(library) if model.error_message] == ["tiny"]
    tagwright("models", "use", "tiny-tpoq")
    assert get_active_model_name(library) == "tiny-tpoq"


def test_exported_model_transfers_its_tags_to_another_library(
    tagwright, library, tagged_directory, tmp_path, home, tiny_files, find_stems
):
    tagwright(
        "edit",
        *(tagged_directory / f"{name}.png" for name in PURPLE_STEMS[:5]),
        "--add",
        "Family|Rex",
    )
    tagwright("train")
    (archive_path,) = tagwright("models", "export", "taught-1", tmp_path).lines
    with zipfile.ZipFile(archive_path) as archive:
        archive_bytes = b"".join(archive.read(name) for name in archive.namelist())
        assert "seen.npz" not in archive.namelist()
    for row in get_photo_rows(library, get_photo_ids_at(library, [tagged_directory])):
        assert not any(
            value in archive_bytes
            for value in (row.content_hash.encode(), bytes.fromhex(row.content_hash))
        )
    assert not any(
        word in archive_bytes for word in (b"purple", tmp_path.name.encode(), home.name.encode())
    )

    library.close()
    for path in home.glob("catalog.*"):
        path.unlink()
    shutil.rmtree(home / "models")
    shutil.rmtree(home / "backups")
    install_tiny_models(tiny_files, home)
    tagwright("tag", tagged_directory)
    tagwright("edit", tagged_directory / "purple0.png", "--add", "rex")
    assert "Imported as taught-1" in tagwright("models", "import", archive_path).out
    assert find_stems("rex") == ["purple0"]
    tagwright("models", "use", "taught-1")
    assert find_stems("rex") == PURPLE_STEMS


def test_export_replaces_no_other_file(tagwright, tiny_model, photo_directory):
    before = (photo_directory / "red0.png").read_bytes()
    assert (
        "Nothing was exported"
        in tagwright("models", "export", "tiny", photo_directory / "red0.png", code=1).err
    )
    assert (photo_directory / "red0.png").read_bytes() == before


@pytest.mark.parametrize("corruption", ["other head", "no head", "no labels"])
def test_import_rejects_mismatched_weights(tagwright, library, tiny_model, tmp_path, corruption):
    broken_directory = shutil.copytree(tiny_model, tmp_path / "broken")
    (
        broken_directory
        / ("labels.safetensors" if corruption == "no labels" else "head.safetensors")
    ).unlink()
    if corruption == "other head":
        shutil.copy(tiny_model.with_name("tiny-tpoq") / "head.safetensors", broken_directory)
    pack_model(broken_directory, archive_path := tmp_path / "broken.tagwright-model")
    tag_count = len(get_tag_tree(library))
    assert "damaged" in tagwright("models", "import", archive_path, code=1).err
    assert sorted(path.name for path in library.directories.models.iterdir()) == [
        "tiny",
        "tiny-tpoq",
    ]
    assert len(get_tag_tree(library)) == tag_count


def test_backbone_is_installed_from_a_directory(tagwright, library, tiny_files, tmp_path):
    (backbone_directory,) = tagwright("models", "fetch").lines
    copy_directory = shutil.copytree(backbone_directory, tmp_path / "stick")
    assert tagwright("models", "fetch", "--from", copy_directory).lines == [backbone_directory]
    assert "has no tokenizer.json" in tagwright("models", "fetch", "--from", tmp_path, code=1).err

    result = tagwright("models", "fetch", "--model", "gatn", "--from", copy_directory, code=1)
    assert "does not belong to google/" in result.err
    assert not list(library.directories.backbones.glob("google*/*"))
