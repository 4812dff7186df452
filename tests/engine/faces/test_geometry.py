import numpy as np
import pytest
from PIL import Image

from engine.decoding.image_opener import ORIENTATION_TRANSPOSES
from engine.faces.boxes import Box
from engine.faces.crops import CROP_SIDE, decode_face_crop
from engine.similarity.perceptual_hash import compute_perceptual_hash, find_orientation


@pytest.mark.parametrize("orientation", ORIENTATION_TRANSPOSES)
def test_box_follows_the_pixels(orientation):
    image = Image.new("L", (100, 50))
    image.paste(255, (10, 5, 30, 20))
    turned = image.transpose(ORIENTATION_TRANSPOSES[orientation])
    box = Box(0.1, 0.1, 0.3, 0.4)
    expected = np.array(turned.getbbox()) / np.tile(turned.size, 2)
    assert box.apply_orientation(orientation) == pytest.approx(expected)
    assert Box(*expected).revert_orientation(orientation) == pytest.approx(box)


def test_orientation_is_found_from_perceptual_hashes():
    rng = np.random.default_rng(0)
    image, other = (
        Image.fromarray(rng.integers(0, 256, (9, 12, 3), np.uint8)).resize((240, 180)) for _ in "ab"
    )
    original = compute_perceptual_hash(image)
    for orientation, transpose in ORIENTATION_TRANSPOSES.items():
        turned = compute_perceptual_hash(image.transpose(transpose))
        assert find_orientation(original, turned) == orientation
    assert find_orientation(original, compute_perceptual_hash(other)) is None


def test_crop_at_the_edge_shows_the_face(tmp_path):
    image = Image.new("RGB", (400, 200), "blue")
    image.paste("red", (350, 0, 400, 50))
    image.save(path := tmp_path / "a.png")
    (tmp_path / "crop.jpg").write_bytes(decode_face_crop(str(path), Box(0.875, 0, 1, 0.25).pack()))
    crop = Image.open(tmp_path / "crop.jpg")
    assert crop.size == (CROP_SIDE, CROP_SIDE)
    assert crop.getpixel((100, 60)) == pytest.approx((255, 0, 0), abs=8)
