import numpy as np
import pytest
import torch

from benchmarks.support.random_weights import create_random_siglip, write_siglip
from engine.backbones.quantization import (
    Int8Linear,
    compute_single_core_attention,
    get_max_weight_code,
    quantize_backbone,
)
from engine.backbones.siglip_text import SiglipTextTower
from engine.backbones.siglip_vision import build_region_masks, load_siglip
from engine.decoding.decoder import decode_photo
from engine.errors import TagwrightError
from engine.inference.devices import select_device
from engine.models.label_embeddings import LabelEmbeddings, compute_prompt_id
from engine.models.registry import get_built_in_labels_path
from engine.vocabulary import get_scored_tags, read_vocabulary

needs_int8 = pytest.mark.skipif(
    not get_max_weight_code(), reason="needs an x86 processor with AVX2"
)


@pytest.fixture(scope="module")
def checkpoint_directory(tmp_path_factory):
    torch.manual_seed(0)
    write_siglip(
        directory := tmp_path_factory.mktemp("siglip") / "two-heads",
        create_random_siglip(128, 2, 64),
    )
    return directory


@torch.no_grad()
def test_both_towers_match_the_reference_implementation(checkpoint_directory):
    """The expected values are every 22nd component from transformers 5.27's SiglipModel.

    It was given the same weights, `pixels * 2 - 1`, and the bytes of "a dog" padded with zeros.
    They are recorded because transformers cannot be installed beside tokenizers 1.x.
    """
    expected_images = [
        [-0.019217, -0.022955, 0.049728, 0.116516, 0.015189, 0.024712],
        [0.047052, 0.117128, -0.071406, 0.037973, -0.062583, -0.045218],
    ]
    expected_text = [[-0.156338, 0.11895, -0.039355, -0.064042, -0.118776, 0.111144]]
    pixels = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(1))
    regions = load_siglip(checkpoint_directory / "model.safetensors", 64, [(3, 2)])(pixels)
    assert regions.shape == (2, 10, 128)
    torch.testing.assert_close(regions[:, 0, ::22], torch.tensor(expected_images))
    tower = SiglipTextTower(
        checkpoint_directory / "model.safetensors", checkpoint_directory / "tokenizer.json"
    )
    torch.testing.assert_close(tower.embed_texts(["A Dog"])[:, ::22], torch.tensor(expected_text))
    assert tower.embed_texts(["long " * 500]).shape == (1, 128)


@pytest.mark.parametrize(("grid", "count", "side"), [(14, 5, 3), (11, 5, 3), (24, 8, 3)])
def test_windows_cover_the_image(grid, count, side):
    masks = build_region_masks(grid, [(count, side)])
    assert masks.sum(dim=1).tolist() == [grid**2] + [side**2] * count**2
    assert masks[1:].any(dim=0).all()
    assert masks[count].view(grid, grid)[0, -1]  # Row by row: the first row ends top right.


def test_corrupt_checkpoint_raises_clear_error(checkpoint_directory, tmp_path):
    (truncated_path := tmp_path / "model.safetensors").write_bytes(
        (checkpoint_directory / "model.safetensors").read_bytes()[:50_000]
    )
    with pytest.raises(TagwrightError, match=r"damaged.*downloaded again"):
        load_siglip(truncated_path, 64, [])


@needs_int8
@pytest.mark.parametrize("dtype", [torch.float32, select_device("cpu").dtype])
def test_outlier_token_does_not_reduce_int8_precision(dtype):
    torch.manual_seed(0)
    weight, bias, tokens = torch.randn(32, 256), torch.randn(32), torch.randn(2, 5, 256)
    tokens[0, 0] *= 1000
    tokens[1, 1] = 0
    exact = tokens @ weight.T + bias
    error = Int8Linear(weight, bias)(tokens.to(dtype)).float() - exact
    assert (error.norm(dim=2) / exact.norm(dim=2)).max() < 0.03


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_single_core_attention_matches_equation(dtype, tolerance):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 2, 4, 9, 64).to(dtype)
    weights = (query.double() @ key.double().mT / 8).softmax(dim=3)
    error = compute_single_core_attention(query, key, value) - weights @ value.double()
    assert error.abs().max() < tolerance


@needs_int8
@torch.no_grad()
def test_int8_preserves_real_backbone_features(real_backbone, shared_data):
    photos = sorted(shared_data.glob("voc/train/*"))[:3]
    pixels = np.stack([decode_photo(str(photo), 224).pixels for photo in photos])
    pixels = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    backbone = load_siglip(real_backbone / "model.safetensors", 224, [(5, 3)])
    exact = backbone(pixels)
    quantize_backbone(backbone)
    assert (backbone.to(select_device("cpu").dtype)(pixels) * exact).sum(dim=2).mean() > 0.99


def test_real_text_tower_reproduces_the_shipped_label_embeddings(real_backbone):
    prompts = [tag.prompts for tag in get_scored_tags(read_vocabulary())[::500]]
    shipped = LabelEmbeddings.read(
        get_built_in_labels_path("google/siglip2-base-patch16-224")
    ).index_by_id()
    expected = torch.stack([shipped[compute_prompt_id(phrases)] for phrases in prompts]).float()
    tower = SiglipTextTower(real_backbone / "model.safetensors", real_backbone / "tokenizer.json")
    # The tolerance allows for the reduced precision of the shipped embeddings.
    torch.testing.assert_close(tower.embed_tags(prompts), expected, atol=5e-3, rtol=0)
