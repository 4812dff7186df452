"""A file decodes the same under any photo extension, and without a JPEG's end marker."""

import shutil

import pytest
from PIL import Image

from engine.decoding.decoder import open_upright
from engine.decoding.errors import UnreadablePhotoError
from engine.decoding.header import read_header
from tests.fixtures.images import make_image, save_dng, save_image

JPEG_OPTIONS = [
    {},
    {"progressive": True},
    {"restart_marker_rows": 1},
    {"progressive": True, "subsampling": 0, "quality": 95},
]


def describe_photo(path):
    header = read_header(str(path))
    return header.content_hash, header.width, header.height, open_upright(str(path)).tobytes()


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp", "heic", "dng"])
def test_extension_does_not_select_decoder(tmp_path, extension):
    path = tmp_path / f"original.{extension}"
    if extension == "heic":
        pytest.importorskip("pillow_heif").from_pillow(make_image(1)).save(path)
    else:
        (save_dng if extension == "dng" else save_image)(path, 1)
    expected = describe_photo(path)
    for other in ("jpg", "tif", "heic", "dng", "nef", "cr3"):
        assert describe_photo(shutil.copy(path, tmp_path / f"renamed.{other}")) == expected, other


@pytest.mark.parametrize("options", JPEG_OPTIONS)
@pytest.mark.parametrize("missing_count", [1, 2])
def test_jpeg_without_end_marker_is_decoded(tmp_path, options, missing_count):
    for seed in range(8):
        path = save_image(tmp_path / "a.jpg", make_image(seed, (320, 240)), **options)
        expected = [open_upright(str(path), side).tobytes() for side in (None, 30)]
        path.write_bytes(path.read_bytes()[:-missing_count])
        assert [open_upright(str(path), side).tobytes() for side in (None, 30)] == expected


@pytest.mark.parametrize("options", JPEG_OPTIONS)
def test_truncated_jpeg_is_still_rejected(tmp_path, options):
    path = save_image(
        tmp_path / "a.jpg", Image.effect_noise((320, 240), 40).convert("RGB"), **options
    )
    data = path.read_bytes()
    last_scan_start = data.rindex(b"\xff\xda")
    for size in (len(data) // 3, len(data) * 9 // 10, len(data) - 200, last_scan_start + 14):
        path.write_bytes(data[:size])
        with pytest.raises(UnreadablePhotoError, match="cut short"):
            open_upright(str(path), 30)
