"""Digests that catalogs, caches and models store. Release 98a85cf computed each expected value."""

import random

import pytest
from PIL import Image

from app.usecases.library import open_library
from app.usecases.tagging.scoring_context import build_scoring_context
from engine.decoding.header import compute_content_hash
from engine.models.config import BackboneSpec, read_config
from engine.models.label_embeddings import compute_prompt_id
from engine.models.registry import get_built_in_directory
from engine.similarity.perceptual_hash import compute_perceptual_hash
from tests.compatibility.release_data import RELEASE_DIRECTORY, read_expected

IMAGE_DIRECTORY = RELEASE_DIRECTORY / "images"


def test_scoring_version_of_the_stored_library(library_root):
    """Its vocabulary sets every field of `TagSpec`. Another digest retags every library."""
    with open_library() as library:
        assert build_scoring_context(library).scoring_version == (
            "186ab3a330eb356f",
            "5a0c747d0410940dc1140e559cdff058",
        )


def test_scoring_version_of_a_new_library():
    """Only a change to the default model or the built-in vocabulary may alter this value."""
    with open_library() as library:
        assert build_scoring_context(library).scoring_version == (
            "gatn-4cacca37a937",
            "b753c5367d56befbb89cc65c57acfd98",
        )


@pytest.mark.parametrize(
    ("model_name", "expected"),
    [
        ("tpoq", "0140c63a577d6dcf"),
        ("tpoq-fast", "7444e1ae040b0752"),
        ("tpoq-accurate", "0fd9b7f0d2a6179d"),
        ("gatn", "0140c63a577d6dcf"),
        ("gatn-fast", "7444e1ae040b0752"),
        ("gatn-accurate", "0fd9b7f0d2a6179d"),
    ],
)
def test_feature_cache_key_of_built_in_model(model_name, expected):
    assert read_config(get_built_in_directory(model_name)).backbone.cache_key == expected


def test_feature_cache_key_of_fine_tuned_backbone():
    fields = {
        "kind": "timm",
        "source": "timm/resnet101.tv_in1k",
        "size": 288,
        "tuned": "0123456789abcdef",
    }
    assert BackboneSpec.model_validate(fields).cache_key == "de9c4f858eeb68df"


@pytest.mark.parametrize(
    ("prompts", "expected"),
    [
        ((), 1449310910991872227),
        (("dog",), -1698535604501388339),
        (("Dog",), -1698535604501388339),
        (("yellow lab", "labrador"), 5174670401218072024),
        (("Straße Café 犬",), -5930280735370728415),
    ],
)
def test_prompt_id(prompts, expected):
    assert compute_prompt_id(prompts) == expected


@pytest.mark.parametrize(("file_name", "expected"), read_expected("content_hashes").items())
def test_content_hash(file_name, expected):
    assert compute_content_hash(str(IMAGE_DIRECTORY / file_name)) == expected


def test_content_hash_of_a_file_large_enough_to_be_sampled(tmp_path):
    padding = random.Random(0).randbytes(3_000_000)
    (path := tmp_path / "large.jpg").write_bytes(
        (IMAGE_DIRECTORY / "plain.jpg").read_bytes() + padding
    )
    assert compute_content_hash(str(path)) == "c495c099912e33ad84972f2ae251eb13"


def test_perceptual_hash():
    with Image.open(IMAGE_DIRECTORY / "plain.png") as image:
        perceptual_hash = compute_perceptual_hash(image.convert("RGB"))
    assert perceptual_hash.hex() == (
        "c77f489ecab24b7ac9c0814ca1745282b5b55780c2a87d605162684c8dbb708db278778a43"
        "6a7a357cc4818a924d6ea27f8f864389ce8978682c62a8a3a1916ea7d69375613a6598ada2"
        "9bb1d5dc9c837c777472ac9b98c7cfb67f7780806953a39189ac97683f526b58453bb1927b"
        "987a4e495f736c4f35d59e6e8e7968989693b9803fe5a568897a77bfb3a4dc9a4472917c"
    )
