"""Without a GPU, the same `decode_jpeg` call runs on the CPU, in place of nvJPEG."""

from io import BytesIO
from struct import pack

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from engine.decoding.decoder import decode_photo
from engine.decoding.header import compute_content_hash
from engine.errors import TagwrightError
from engine.inference.devices import CPU
from engine.nvjpeg import batch_decoder
from engine.nvjpeg.batch_decoder import decode_jpegs
from engine.records import PhotoRef
from engine.similarity.perceptual_hash import is_same_image
from tests.fixtures.devices import DEVICES
from tests.fixtures.large_jpegs import write_large_jpeg

pytestmark = pytest.mark.filterwarnings("ignore:The image decoding:DeprecationWarning")
SIZE = 64


@pytest.fixture(autouse=True)
def reset_verification(monkeypatch):
    monkeypatch.setattr(batch_decoder, "_verified_subsamplings", set())


def replace_decoder(monkeypatch, transform):
    decode = batch_decoder._load_decoder()

    def decode_and_transform(*arguments, **options):
        return [transform(image) for image in decode(*arguments, **options)]

    monkeypatch.setattr(batch_decoder, "_load_decoder", lambda: decode_and_transform)


def raise_error(_):
    raise RuntimeError("nvjpegDecode failed")


@pytest.mark.parametrize("device", DEVICES)
def test_results_match_the_cpu_decoder(tmp_path, device):
    photos = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        path = tmp_path / f"{orientation}.jpg"
        photos.append(write_large_jpeg(path, exif=exif, subsampling=orientation % 3))
    adobe_rgb = Image.Exif()
    exif_directory = adobe_rgb.get_ifd(ExifTags.IFD.Exif)
    exif_directory[ExifTags.Base.ColorSpace] = 0xFFFF
    exif_directory[ExifTags.IFD.Interop] = {ExifTags.Interop.InteropIndex: "R03"}
    photos.append(write_large_jpeg(tmp_path / "adobe-rgb.jpg", exif=adobe_rgb))
    results = decode_jpegs(photos, SIZE, device)
    for photo, actual in zip(photos, results, strict=True):
        expected = decode_photo(photo.path, SIZE)
        assert np.abs(actual.pixels.astype(int) - expected.pixels).mean() < 1.5
        assert is_same_image(expected.perceptual_hash, actual.perceptual_hash)
        sizes = {Image.open(BytesIO(item.thumbnail)).size for item in (actual, expected)}
        assert len(sizes) == 1
    assert np.abs(results[-1].pixels.astype(int) - results[0].pixels).mean() > 3


def test_other_files_are_left_to_the_cpu(tmp_path):
    def write_modified(name, modify):
        write_large_jpeg(path := tmp_path / name)
        path.write_bytes(modify(path.read_bytes()))
        return PhotoRef(compute_content_hash(str(path)), str(path))

    plain = write_large_jpeg(tmp_path / "plain.jpg")
    accepted = [plain, write_modified("motion.jpg", lambda data: data + b"video")]
    declined = [
        write_large_jpeg(tmp_path / "progressive.jpg", progressive=True),
        write_large_jpeg(tmp_path / "gray.jpg", mode="L"),
        write_large_jpeg(tmp_path / "cmyk.jpg", mode="CMYK"),
        write_large_jpeg(tmp_path / "rgb.jpg", keep_rgb=True),
        write_large_jpeg(tmp_path / "small.jpg", size=(640, 480)),
        write_large_jpeg(tmp_path / "bitmap.jpg", format="BMP"),
        write_modified("truncated.jpg", lambda data: data[: len(data) // 2]),
        PhotoRef("0" * 32, plain.path),
        PhotoRef(plain.content_hash, str(tmp_path / "missing.jpg")),
    ]
    results = decode_jpegs([*declined, *accepted], SIZE, CPU)
    assert [result is not None for result in results] == [False] * len(declined) + [True] * 2


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda image: image.flip(0), "differs from the CPU's"),
        (torch.zeros_like, "differs from the CPU's"),
        (raise_error, "nvjpegDecode failed"),
    ],
    ids=["swapped channels", "black", "error"],
)
def test_a_faulty_decoder_is_reported(tmp_path, monkeypatch, transform, message):
    replace_decoder(monkeypatch, transform)
    with pytest.raises(TagwrightError, match=message):
        decode_jpegs([write_large_jpeg(tmp_path / "photo.jpg")], SIZE, CPU)


def test_black_padding_is_no_disagreement(tmp_path):
    image = Image.new("RGB", (1200, 904), "black")
    image.paste("white", (0, 0, 1200, 901))
    image.save(path := tmp_path / "padded.jpg")
    path.write_bytes(path.read_bytes().replace(pack(">HH", 904, 1200), pack(">HH", 901, 1200), 1))
    assert all(decode_jpegs([PhotoRef(compute_content_hash(str(path)), str(path))], 224, CPU))


def test_each_chroma_subsampling_is_verified(tmp_path, monkeypatch):
    decode_jpegs([write_large_jpeg(tmp_path / "420.jpg", subsampling=2)], SIZE, CPU)
    replace_decoder(monkeypatch, lambda image: image.flip(0))
    with pytest.raises(TagwrightError, match="differs"):
        decode_jpegs([write_large_jpeg(tmp_path / "422.jpg", subsampling=1)], SIZE, CPU)


def test_a_later_error_only_declines_its_batch(tmp_path, monkeypatch):
    photos = [write_large_jpeg(tmp_path / "photo.jpg")]
    assert all(decode_jpegs(photos, SIZE, CPU))
    replace_decoder(monkeypatch, raise_error)
    assert decode_jpegs(photos, SIZE, CPU) == [None]
