"""The content hash and the perceptual hash."""

import io
import shutil
import subprocess
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from engine.decoding import header
from engine.decoding.header import compute_content_hash
from engine.similarity.perceptual_hash import compute_perceptual_hash, is_same_image
from tests.fixtures.images import make_exif, make_image, make_xmp, save_dng, save_image

EDITABLE_FILES = [
    "Canon Powershot S90.jpg", "Panasonic Lumix DMC-LX7.jpg", "motion_photo.jpeg", "arrow.heic",
    "density_plot.png", "tif-with-iptc-icc-xmp.tif", "Alpha Lossy (1).webp", "rot1mir0.avif",
    "test.dng", "Blackmagic.dng", "chi.gif",
]  # fmt: skip


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
@pytest.mark.parametrize("names", [EDITABLE_FILES, ["Reagan.jxl"]], ids=["default", "jxl"])
def test_metadata_edit_preserves_content_hash(shared_data, tmp_path, names):
    if names != EDITABLE_FILES:
        pytest.importorskip("pillow_jxl", reason="needs the jxl extra")
    files = [shutil.copyfile(shared_data / "real-files" / n, tmp_path / n) for n in names]
    before = [compute_content_hash(str(file)) for file in files]
    edits = ["-XMP:Subject+=Added", "-EXIF:Artist=Somebody else", "-overwrite_original", "-m"]
    subprocess.run(["exiftool", *edits, *files], check=True, capture_output=True)
    after = [header.read_header(str(file)) for file in files]
    assert dict(zip(names, (item.content_hash for item in after), strict=True)) == dict(
        zip(names, before, strict=True)
    )
    assert all(b"Added" in item.xmp for item in after)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.bmp", {}), ("a.tif", {}), ("a.png", {"compress_level": 0}), ("a.jpg", {"quality": 100})],
)
def test_local_pixel_edit_changes_content_hash(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8)
    content_hashes = set()
    for row in range(0, 500, 50):
        changed = noise.copy()
        changed[row : row + 2, 30:38] = 0
        content_hashes.add(
            compute_content_hash(
                str(save_image(tmp_path / name, Image.fromarray(changed), **options))
            )
        )
    assert len(content_hashes) == 10


def test_orientation_changes_content_hash(tmp_path):
    for name in ("a.jpg", "a.png", "a.tif", "a.webp", "a.avif"):
        blocks = [make_exif(orientation=item).tobytes() for item in (1, 3)]
        assert (
            len(
                {
                    compute_content_hash(str(save_image(tmp_path / name, 1, exif=item)))
                    for item in blocks
                }
            )
            == 2
        )


def test_raw_content_hash_samples_sensor_data(tmp_path, shared_data, monkeypatch):
    plain, labeled, other = (
        compute_content_hash(str(save_dng(tmp_path / "a.dng", seed, packet=packet)))
        for seed, packet in ((1, b""), (1, make_xmp("Dog")), (2, b""))
    )
    assert plain == labeled != other

    read_sizes = []

    class CountingFile(io.FileIO):
        def read(self, size=-1):
            read_sizes.append(len(data := super().read(size)))
            return data

    monkeypatch.setattr(header, "open_file", CountingFile)
    compute_content_hash(str(raw := shared_data / "real-files/Blackmagic.dng"))
    assert 0 < sum(read_sizes) < raw.stat().st_size / 10


def test_perceptual_hash_matches_edits_only(shared_data):
    files = sorted((shared_data / "coco/train").iterdir())[:24]
    images = [Image.open(file).convert("RGB").reduce(3) for file in files]
    perceptual_hashes = [compute_perceptual_hash(image) for image in images]
    assert not any(is_same_image(*pair) for pair in combinations(perceptual_hashes, 2))
    assert not any(
        is_same_image(*pair, allow_crop=True)
        for pair in zip(perceptual_hashes[::2], perceptual_hashes[1::2], strict=True)
    )
    for image, perceptual_hash in zip(images, perceptual_hashes, strict=True):
        assert is_same_image(
            perceptual_hash, compute_perceptual_hash(ImageEnhance.Brightness(image).enhance(1.5))
        )
        assert is_same_image(
            perceptual_hash,
            compute_perceptual_hash(image.convert("L").rotate(90, expand=True).convert("RGB")),
        )
        crop = image.crop((image.width // 5, 0, image.width, image.height * 3 // 4))
        assert is_same_image(perceptual_hash, compute_perceptual_hash(crop), allow_crop=True)


def test_uniform_images_match_by_color():
    red, reddish, green = (
        compute_perceptual_hash(Image.new("RGB", (30, 20), item))
        for item in ("#c00", "#c50505", "#0c0")
    )
    assert is_same_image(red, reddish)
    assert not is_same_image(red, green)
    assert not is_same_image(red, compute_perceptual_hash(make_image(1)))
