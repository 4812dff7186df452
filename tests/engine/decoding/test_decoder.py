import io
import os
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms

from engine.decoding.decoder import decode_photo, decode_preview, open_upright
from engine.decoding.errors import UnreadablePhotoError
from engine.decoding.header import compute_content_hash, read_header
from engine.decoding.image_opener import ORIENTATION_TRANSPOSES
from tests.fixtures.images import make_exif, make_image, save_dng, save_image

pillow_heif.register_heif_opener()
INVERSE_TRANSPOSES = {6: Image.Transpose.ROTATE_90, 8: Image.Transpose.ROTATE_270}


def compute_mean_error(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def read_center_pixel(path):
    return open_upright(str(path)).getpixel((20, 20))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_all_exif_orientations_are_applied(tmp_path, suffix):
    upright = make_image(1)
    for orientation in range(1, 9):
        transpose = INVERSE_TRANSPOSES.get(orientation, ORIENTATION_TRANSPOSES.get(orientation))
        stored = upright if transpose is None else upright.transpose(transpose)
        exif_block = make_exif(orientation=orientation).tobytes()
        path = str(
            save_image(tmp_path / f"{orientation}.{suffix}", stored, exif=exif_block, quality=95)
            if suffix != "tif"
            else save_image(tmp_path / f"{orientation}.tif", stored, exif=exif_block)
        )
        assert compute_mean_error(open_upright(path), upright) < 5, orientation
        if suffix in ("png", "tif"):  # Lossless formats give exactly the same model input.
            resized = upright.resize((64, 64), Image.Resampling.BILINEAR)
            assert compute_mean_error(decode_photo(path, 64).pixels, resized) == 0
        assert (read_header(path).width, read_header(path).height) == upright.size


def test_reduced_decode_approximates_full_decode(shared_data):
    for name in ("Canon PowerShot G11.jpg", "Panasonic Lumix DMC-LX7.jpg", "arrow.heic"):
        path = str(shared_data / "real-files" / name)
        decoded = decode_photo(path, 224)
        full = open_upright(path).resize((224, 224), Image.Resampling.BILINEAR)
        assert decoded.pixels.dtype == np.uint8 and compute_mean_error(decoded.pixels, full) < 3
        assert max(Image.open(io.BytesIO(decoded.thumbnail)).size) == 320
        assert np.array_equal(decode_photo(path, 224, with_thumbnail=False).pixels, decoded.pixels)


def test_decoded_size_meets_request_without_upscaling(tmp_path):
    path = str(save_image(tmp_path / "a.jpg", make_image(1, (2000, 1000))))
    assert open_upright(path, 224).size == (500, 250)
    assert open_upright(path, 251).size == (1000, 500)
    assert [decode_preview(path, side)[:2] for side in (800, 4000, None)] == [
        (800, 400), (2000, 1000), (2000, 1000),
    ]  # fmt: skip
    thin_photo = decode_photo(str(save_image(tmp_path / "b.png", make_image(1, (3000, 1)))), 224)
    assert Image.open(io.BytesIO(thin_photo.thumbnail)).size == (320, 1)


@pytest.mark.parametrize(
    ("name", "image", "options", "color"),
    [
        ("deep.png", Image.new("I;16", (40, 40), 32896), {}, (128, 128, 128)),
        ("float.tif", Image.new("F", (40, 40), 0.5), {}, (128, 128, 128)),
        ("alpha.png", Image.new("RGBA", (40, 40), (255, 0, 0, 128)), {}, (255, 127, 127)),
        ("grey alpha.png", Image.new("LA", (40, 40), (0, 0)), {}, (255, 255, 255)),
        ("keyed.gif", Image.new("P", (40, 40)), {"transparency": 0}, (255, 255, 255)),
        ("fax.bmp", Image.new("1", (40, 40), 1), {}, (255, 255, 255)),
        ("print.jpg", Image.new("CMYK", (40, 40), (0, 255, 255, 0)), {}, (255, 0, 0)),
        ("profile.jpg", Image.new("RGB", (40, 40), "red"), {"icc_profile": b"junk"}, (255, 0, 0)),
    ],
)
def test_image_modes_convert_to_srgb(tmp_path, name, image, options, color):
    assert read_center_pixel(save_image(tmp_path / name, image, **options)) == pytest.approx(
        color, abs=2
    )


def test_icc_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    path = save_image(
        tmp_path / "a.png", Image.new("RGB", (40, 40), (200, 0, 0)), icc_profile=swapped
    )
    assert read_center_pixel(path) == pytest.approx((0, 0, 200), abs=3)


def test_nclx_color_space_is_applied(tmp_path, shared_data):
    def decode_as_heic(color, primaries, transfer):
        options = {"color_primaries": primaries, "transfer_characteristics": transfer}
        return read_center_pixel(
            save_image(tmp_path / "a.heic", Image.new("RGB", (64, 64), color), **options)
        )

    p3 = Image.open(shared_data / "real-files/arrow.heic").info["icc_profile"]
    by_profile = save_image(
        tmp_path / "a.png", Image.new("RGB", (64, 64), (200, 90, 60)), icc_profile=p3
    )
    assert decode_as_heic((200, 90, 60), 12, 13) == pytest.approx(
        read_center_pixel(by_profile), abs=4
    )
    # ITU-R BT.2408 puts an 18% grey card at 38% of the signal, in PQ and in HLG. It is 26 cd/m².
    for transfer in (16, 18):
        assert decode_as_heic((97, 97, 97), 9, transfer) == pytest.approx((100, 100, 100), abs=4)


def test_exif_adobe_rgb_is_applied(tmp_path):
    exif_block = Image.Exif()
    exif_block[ExifTags.IFD.Exif] = {
        ExifTags.Base.ColorSpace: 0xFFFF,
        ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: "R03"},
    }
    # sRGB's pure red, as Adobe RGB writes it.
    path = save_image(
        tmp_path / "_DSC.jpg", Image.new("RGB", (40, 40), (219, 0, 0)), exif=exif_block
    )
    assert read_center_pixel(path) == pytest.approx((255, 0, 0), abs=4)


def test_raw_file_with_non_utf8_name_is_decoded_upright(tmp_path):
    name = os.fsdecode(b"caf\xe9.DNG") if sys.platform == "linux" else "café.DNG"
    path = str(save_dng(tmp_path / name, 1, orientation=6))
    actual = np.asarray(open_upright(path).convert("L")).ravel()
    expected = np.asarray(make_image(1).transpose(ORIENTATION_TRANSPOSES[6]).convert("L")).ravel()
    assert np.corrcoef(actual, expected)[0, 1] > 0.9
    assert (read_header(path).width, read_header(path).height) == (72, 96)


def make_oversized_png():
    def make_chunk(kind, body):
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    size = struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + make_chunk(b"IHDR", size)
        + make_chunk(b"IDAT", b"")
        + make_chunk(b"IEND", b"")
    )


@pytest.mark.parametrize(
    ("name", "data", "error_message"),
    [
        ("empty.jpg", b"", "the file is empty"),
        ("text.jpg", b"Dear diary", "not a photo"),
        ("text.nef", b"Dear diary", "not a RAW file"),
        ("drawing.jpg", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a photo"),
        (
            "huge.png",
            make_oversized_png(),
            "50000 x 50000 it is larger than the limit of 260 megapixels",
        ),
        # SizeHeader: not small, an 18-bit height, and a 1:1 aspect ratio.
        ("huge.jxl", b"\xff\x0a" + (4 | 49_999 << 3 | 1 << 21).to_bytes(14, "little"), "50000 x"),
    ],
)
def test_invalid_file_error_names_the_cause(tmp_path, name, data, error_message):
    if name.endswith(".jxl"):
        pytest.importorskip("pillow_jxl", reason="needs the jxl extra")
    (tmp_path / name).write_bytes(data)
    for read in (compute_content_hash, open_upright):
        with pytest.raises(UnreadablePhotoError, match=error_message):
            read(str(tmp_path / name))


def test_format_is_detected_from_content(tmp_path):
    path = save_image(tmp_path / "a.heic", 1).rename(tmp_path / "a.jpg")
    assert compute_mean_error(open_upright(str(path)), make_image(1)) < 8


@pytest.mark.filterwarnings("ignore")
def test_corrupt_exif_does_not_prevent_decoding(tmp_path):
    exif_block = make_exif("2024:05:17 12:00:00", 1)
    exif_block.update({282: 72.0, 296: 2, 40094: "Dog".encode("utf-16-le")})
    original_bytes = save_image(tmp_path / "a.jpg", 1, exif=exif_block).read_bytes()
    start, expected = (
        original_bytes.index(b"Exif\0\0") + 6,
        compute_content_hash(str(tmp_path / "a.jpg")),
    )
    for position in range(start, start + len(exif_block.tobytes()) - 6):
        for value in (b"\0", b"\xff"):
            (tmp_path / "a.jpg").write_bytes(
                original_bytes[:position] + value + original_bytes[position + 1 :]
            )
            assert decode_photo(str(tmp_path / "a.jpg"), 8, False, expected).pixels.shape == (
                8,
                8,
                3,
            )


def test_content_hash_mismatch_is_rejected(tmp_path):
    path = str(save_image(tmp_path / "a.jpg", 1))
    expected = compute_content_hash(path)
    save_image(tmp_path / "a.jpg", 2)
    with pytest.raises(OSError, match="has changed"):
        decode_photo(path, 224, expected_hash=expected)


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_transcoded_jpeg_xl_is_upright(tmp_path, orientation):
    pytest.importorskip("pillow_jxl", reason="needs the jxl extra")
    jpeg = save_image(
        tmp_path / "a.jpg", make_image(1, (100, 70)), exif=make_exif(orientation=orientation)
    )
    with Image.open(jpeg) as image:
        path = str(save_image(tmp_path / "a.jxl", image, lossless_jpeg=True))
    expected = open_upright(str(jpeg))
    assert compute_mean_error(open_upright(path), expected) < 3
    assert (read_header(path).width, read_header(path).height) == expected.size
