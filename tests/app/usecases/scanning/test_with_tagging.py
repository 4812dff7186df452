"""Scanning combined with tagging. One scenario, because the worker is slow to start."""

import os
import sys

from PIL import Image

from app.usecases.maintenance.file_errors import list_file_errors
from app.usecases.tagging.tag_photos import tag_photos
from engine.events import run_job
from tests.fixtures.images import CAPTURE_TIME, save_dng, save_image
from tests.fixtures.tiny_model import save_color_image


def test_photo_is_tagged_once_across_moves_and_metadata_edits(tiny_model, workspace):
    def run_tagging():
        summary = run_job(tag_photos(workspace.library, [workspace.directory]))
        return summary.tagged_count, summary.unreadable_count

    def get_leaf_tags():
        return {
            name: [path.split("|")[-1] for path in tags]
            for name, tags in workspace.dump_state().items()
        }

    unusual_name = os.fsdecode(b"caf\xe9.jpg") if sys.platform == "linux" else "café.jpg"
    save_color_image(workspace / f"Genève/图片/{unusual_name}", "red")
    with Image.open(save_color_image(workspace / "pair.png", "green")) as opened:
        green = opened.copy()
    save_image(workspace / "pair.jpg", green, CAPTURE_TIME)
    save_image(
        workspace / "broken exif.jpg", green.rotate(180), exif=b"Exif\0\0II*\0" + b"\xee" * 40
    )
    (workspace / "pair.png").unlink()
    save_dng(workspace / "pair.dng", 1, CAPTURE_TIME)
    full_data = save_color_image(workspace / "cut.jpg", "blue").read_bytes()
    (workspace / "cut.jpg").write_bytes(full_data[:-200])

    assert run_tagging() == (3, 1)
    assert get_leaf_tags() == {
        f"Genève/图片/{unusual_name}": ["Dog"], "pair.jpg": ["Cat"],
        "broken exif.jpg": ["Cat"], "cut.jpg": [],
    }  # fmt: skip
    assert [error.error_message for error in list_file_errors(workspace.library)] == [
        "the file is cut short"
    ]

    workspace.edit_tags("pair.dng", reject=["Cat"])
    (workspace / "Genève").rename(workspace / "moved")
    save_image(workspace / "pair.jpg", green, CAPTURE_TIME, comment="A note from another program")
    assert run_tagging() == (0, 0)

    (workspace / "cut.jpg").write_bytes(full_data)
    assert run_tagging() == (1, 0)
    assert list_file_errors(workspace.library) == []
    assert get_leaf_tags() == {
        f"moved/图片/{unusual_name}": ["Dog"], "pair.jpg": ["not Cat"], "broken exif.jpg": ["Cat"],
        "cut.jpg": ["Car"],
    }  # fmt: skip
