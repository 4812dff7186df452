import shutil
import struct

import pytest
from PIL import ExifTags, Image

from app.catalog.descriptive.effective import get_photo_metadata
from tests.fixtures.videos import create_frame, write_audio, write_video


def write_still(path, identifier=None, time="2024:05:17 14:03:09"):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal] = time
    if identifier:
        entry = struct.pack(">HHHIII", 1, 0x11, 2, len(identifier) + 1, 32, 0)
        tags[ExifTags.Base.MakerNote] = b"Apple iOS\0\0\1MM" + entry + identifier.encode() + b"\0"
    create_frame("red").save(path, exif=exif)


def write_clip(path, identifier=None, time="2024-05-17T14:03:08+0200", seconds=2):
    metadata = {"com.apple.quicktime.creationdate": time}
    if identifier:
        metadata["com.apple.quicktime.content.identifier"] = identifier
    write_video(path, [("red", seconds)], metadata=metadata)


@pytest.mark.parametrize(
    ("still_identifier", "clip_name", "clip_options", "is_paired"),
    [
        ("ID-0001", "other.mov", {"identifier": "ID-0001", "time": "2020-01-01T00:00:00"}, True),
        ("ID-0001", "a.mov", {"identifier": "ID-0002"}, False),
        (None, "a.mov", {"identifier": "ID-0001"}, True),
        (None, "a.mp4", {}, True),
        (None, "other.mov", {}, False),
        (None, "a.mov", {"time": "2024-05-17T15:03:09+0200"}, False),
        (None, "a.mov", {"seconds": 30}, False),
    ],
)
def test_live_photo_pairing(workspace, still_identifier, clip_name, clip_options, is_paired):
    write_still(workspace / "a.jpg", still_identifier)
    write_clip(workspace / clip_name, **clip_options)
    workspace.scan_paths()
    assert len(workspace.get_rows()) == 2 - is_paired
    row = workspace.get_row("a.jpg")
    assert not row.is_video
    assert row.live_clip_path == (str(workspace / clip_name) if is_paired else None)


def test_decisions_follow_a_clip_through_moves_and_pairing(workspace):
    write_clip(workspace / "clip.mov", "ID-0001")
    workspace.scan_paths()
    workspace.edit_tags("clip.mov", "Rex")
    (workspace / "clip.mov").rename(workspace / "moved.mov")
    assert workspace.scan_paths().format_summary() == "Scanned 1 video: 1 moved."
    assert workspace.dump_state() == {"moved.mov": ["Rex"]}
    write_still(workspace / "a.jpg", "ID-0001")
    workspace.scan_paths()
    (workspace / "moved.mov").rename(workspace / "again.mov")
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg": ["Rex"]}
    (workspace / "a.jpg").unlink()
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg (missing)": ["Rex"], "again.mov": ["Rex"]}


@pytest.mark.parametrize("options", [[], ["--embed"]])
def test_each_file_has_its_own_sidecar_and_no_video_is_written(workspace, tagwright, options):
    write_still(workspace / "a.jpg")
    write_clip(workspace / "a.mov")
    write_video(workspace / "b.mp4", [("blue", 1)])
    original_data = [(workspace / name).read_bytes() for name in ("a.mov", "b.mp4")]
    workspace.scan_paths()
    workspace.edit_tags("a.mov", "Rex")
    workspace.edit_tags("b.mp4", "Beetle Rally")
    tagwright("write-xmp", *options)
    assert b"Rex" in (workspace / ("a.jpg" if options else "a.jpg.xmp")).read_bytes()
    assert b"Rex" in (workspace / "a.mov.xmp").read_bytes()
    assert b"Beetle Rally" in (workspace / "b.mp4.xmp").read_bytes()
    assert [(workspace / name).read_bytes() for name in ("a.mov", "b.mp4")] == original_data


def test_unreadable_videos_are_reported_and_the_scan_continues(workspace, tagwright):
    data = write_video(workspace / "good.mp4", [("red", 1)]).read_bytes()
    (workspace / "cut.mp4").write_bytes(data[: len(data) // 2])
    (workspace / "text.avi").write_text("Dear diary")
    write_audio(workspace / "audio.mp4")
    write_still(workspace / "a.jpg")
    summary = workspace.scan_paths().format_summary()
    assert summary == "Scanned 1 photo and 4 videos: 2 new, 3 unreadable."
    assert tagwright("problems").lines == [
        f"{workspace / 'audio.mp4'}: it has only audio, and no video stream",
        f"{workspace / 'cut.mp4'}: the file is cut short",
        f"{workspace / 'text.avi'}: it is not in a supported video format, "
        "or its header is damaged",
    ]
    assert tagwright("find", "is:video").lines == [str(workspace / "good.mp4")]
    assert tagwright("find", "is:photo").lines == [str(workspace / "a.jpg")]


def test_real_phone_files(workspace, shared_data):
    for path in (shared_data / "videos").iterdir():
        shutil.copyfile(path, workspace / path.name)
    assert workspace.scan_paths().unreadable_count == 0
    assert len(workspace.get_rows()) == 9
    live_photo = workspace.get_row("IMG_7943.HEIC")
    assert live_photo.live_clip_path == str(workspace / "IMG_7943_HEVC.MOV")
    assert not workspace.get_row("pixel-motion-photo-shortened.jpg").is_video
    row = workspace.get_row("dolbyVision-hdr.MOV")
    assert (row.width, row.height, row.duration) == (720, 1280, 0.107)
    assert row.capture_time == "2023-05-09T12:41:46"
    with workspace.library.catalog.read() as connection:
        metadata = get_photo_metadata(connection, [row.id])[row.id]
    assert (metadata.latitude, metadata.longitude) == (51.5334, -0.1255)
    assert metadata.camera == "Apple iPhone 14 Pro"


def test_short_sidecar_belongs_to_the_still(workspace, tagwright):
    write_still(workspace / "a.jpg")
    write_clip(workspace / "a.mov", seconds=30)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Rex")
    tagwright("write-xmp", "--naming", "short")
    workspace.scan_paths()
    assert b"Rex" in (workspace / "a.xmp").read_bytes()
    assert workspace.dump_state() == {"a.jpg": ["Rex"], "a.mov": []}
