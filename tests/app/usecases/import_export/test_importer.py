import os
import shutil
import sys

import pytest

from app.files.keywords.fields import SUBJECT
from app.files.xmp.packet import XmpPacket
from tests.fixtures.tiny_model import save_color_image

SPECIAL_NAMES = [
    "问",
    "吻",
    "🐕",
    "a, b",
    'say "hi"',
    "AC/DC",
    "x;y",
    "=1+1",
    "'quoted",
    "2024",
    "end\\",
]


@pytest.mark.parametrize(
    ("extension", "photo_location"),
    [("csv", "in place"), ("csv", "moved"), ("jsonl", "copied"), ("sqlite", "root")],
)
def test_empty_library_receives_every_decision_and_no_suggestion(
    tagwright,
    photos,
    add_suggestion,
    read_assignments,
    reset_library,
    tmp_path,
    extension,
    photo_location,
):
    tagwright(
        "edit", photos / "a.jpg", *(part for name in SPECIAL_NAMES for part in ("--add", name))
    )
    tagwright("edit", photos / "Genève/a.jpg", "--add", "People|Ann", "--add", "People")
    tagwright("edit", photos / "图片/a.jpg", "--add", "Cat", "--reject", "Dog", "--reject", "问")
    expected = read_assignments(photos, full_paths=True)
    assert [len(tags) for tags in expected.values()] == [len(SPECIAL_NAMES), 2, 3]
    add_suggestion(photos / "b.png", "Car")
    file = tmp_path / f"tags.{extension}"
    tagwright("export", file)

    reset_library()
    options = []
    if photo_location != "in place":
        move = shutil.copytree if photo_location == "copied" else shutil.move
        photos = move(photos, tmp_path / "elsewhere" / "Pictures")
        if photo_location == "root":
            options = ["--root", photos]
        else:
            tagwright("scan", photos)
    report = tagwright("import", file, *options).out
    assert "Matched 4 of 4" in report and "1 suggestion" in report
    assert read_assignments(photos, full_paths=True) == expected
    save_color_image(photos / "later.jpg", "green")
    tagwright("scan")
    assert len(tagwright("find", "").lines) == 5


def test_import_is_one_undo_step_and_prints_a_summary(tagwright, photos, read_assignments):
    tagwright("edit", photos / "a.jpg", "--reject", "Cat")
    before, vocabulary = read_assignments(photos), tagwright("tags", "list").out
    (photos / "notes.txt").write_text("not a photo")
    file = photos / "labels.csv"
    file.write_text("path,tags\na.jpg,cat;Mine\nb.png,Mine\ngone.jpg,Other\nnotes.txt,Other\n")
    result = tagwright("import", file)
    assert result.lines == [
        "Matched 2 of 4 photos.",
        "Imported 3 confirmed tags and 0 rejections.",
        "Reversed 1 earlier decision.",
        "New tags: Mine",
    ]
    assert "gone.jpg: it is neither" in result.err and "notes.txt: it is not a photo" in result.err
    assert "already had" in tagwright("import", file).out
    tagwright("undo")
    assert (read_assignments(photos), tagwright("tags", "list").out) == (before, vocabulary)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffMy labels;\r\n;\r\nPATH;Tags\r\nGenève\\a.jpg;"Sun;Sea"\r\n;\r\nb.png;Sea\r\n',
        "path,Sun,Sea\nGenève/a.jpg,1,x\nb.png,,1\n",
        "path,tags\nD:\\Pics\\Genève\\a.jpg,Sun; sea\nD:\\Pics\\b.png,SEA\n",
    ],
)
def test_spreadsheet_variants_of_a_label_file_are_imported(tagwright, photos, text):
    (photos / "labels.csv").write_bytes(text.encode())
    tagwright("import", photos / "labels.csv")
    assert tagwright("find", "sun").lines == [str(photos / "Genève/a.jpg")]
    assert {*tagwright("find", "sea").lines} == {
        str(photos / "Genève/a.jpg"),
        str(photos / "b.png"),
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.jpg,New,\nb.png,Ann,", "Work|Ann"),
        ("a.jpg,New,\nb.png,a||b,", "empty name"),
        ("a.jpg,Home|Bo,Bo", "both confirmed and rejected"),
        ("/nowhere/z.jpg,New,", "--root"),
    ],
)
def test_failed_import_changes_nothing(tagwright, photos, read_assignments, rows, message):
    tagwright("edit", photos / "a.jpg", "--add", "Home|Ann", "--add", "Work|Ann")
    before = read_assignments(photos), tagwright("tags", "list").out
    (photos / "labels.csv").write_text(f"path,tags,rejected\n{rows}\n")
    assert message in tagwright("import", photos / "labels.csv", code=1).err
    assert (read_assignments(photos), tagwright("tags", "list").out) == before


def test_directory_names_are_imported_as_tags(tagwright, tmp_path, read_assignments):
    root = tmp_path / "sorted"
    for seed, name in enumerate(["loose.jpg", "Wren/1.jpg", "Kin/Ann/1.jpg", "@eaDir/1.jpg"]):
        save_color_image(root / name, "red", seed)
    tagwright("import", root)
    assert read_assignments(root, full_paths=True)["Kin/Ann/1.jpg"] == {"Kin|Ann": "user"}
    assert read_assignments(root) == {
        "Wren/1.jpg": {"Wren": "user"},
        "Kin/Ann/1.jpg": {"Ann": "user"},
    }
    assert "folder above" in tagwright("import", root / "Wren", code=1).err


def test_different_photo_with_the_same_name_is_not_matched(
    tagwright, photos, read_assignments, reset_library, tmp_path
):
    tagwright("edit", photos / "a.jpg", photos / "b.png", "--add", "Mine")
    tagwright("export", tmp_path / "tags.jsonl")
    other = tmp_path / "other"
    shutil.move(photos, other)
    save_color_image(other / "a.jpg", "blue", size=(40, 30))
    reset_library()
    assert "a.jpg" in tagwright("import", tmp_path / "tags.jsonl", "--root", other).err
    assert read_assignments(other) == {"b.png": {"Mine": "user"}}


def test_label_file_adds_only_the_listed_photos(tagwright, tmp_path):
    save_color_image(tmp_path / "home/named.jpg", "red")
    save_color_image(tmp_path / "home/private/other.jpg", "blue")
    (tmp_path / "labels.csv").write_text("path,tags\nhome/named.jpg,Mine\n")
    tagwright("import", tmp_path / "labels.csv")
    assert tagwright("find", "").lines == [str(tmp_path / "home/named.jpg")]


def test_file_keyword_keeps_its_source_and_overrides_no_decision(
    tagwright, photos, read_assignments, tmp_path
):
    file = tmp_path / "tags.jsonl"
    keywords = ", ".join(f'{{"name": "{name}", "source": "file"}}' for name in ("In", "No", "Lost"))
    file.write_text(f'{{"path": "photos/a.jpg", "tags": [{keywords}]}}')
    (packet := XmpPacket()).set_list(SUBJECT, ["In"])
    (photos / "a.jpg.xmp").write_bytes(packet.to_bytes())
    tagwright("scan")
    tagwright("edit", photos / "a.jpg", "--reject", "No")
    tagwright("import", file)
    assert read_assignments(photos) == {"a.jpg": {"In": "file", "No": "rejected", "Lost": "user"}}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_non_utf8_file_name_round_trips(tagwright, tmp_path, reset_library, read_assignments):
    name = os.fsdecode(b"caf\xe9.jpg")
    photo = save_color_image(tmp_path / "photos" / name, "red")
    tagwright("scan", photo.parent)
    tagwright("edit", photo, "--add", "Mine")
    tagwright("export", tmp_path / "tags.csv")
    reset_library()
    tagwright("import", tmp_path / "tags.csv")
    assert read_assignments(photo.parent) == {name: {"Mine": "user"}}
