"""The details of the papers' recipes, and the backbones that they accept."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from engine.backbones.timm_cnn import CnnBackbone
from engine.errors import TagwrightError
from engine.heads.factory import build_head
from engine.models.config import GatnSettings, read_config
from engine.models.label_embeddings import LabelEmbeddings
from trainer.modes.paper import PaperNetwork, build_optimizers
from trainer.records import RecipeOverrides

SMALL_TPOQ = {"width": 16, "attention_heads": 2, "queries": 2}


def make_job(training, backbone, size, model="tiny-tpoq"):
    """Install `backbone` with random weights, and return a job that trains it for one step."""
    directory = training.engine.backbones_directory / f"timm--{backbone}"
    directory.mkdir(exist_ok=True)
    save_file(CnnBackbone(backbone).network.state_dict(), directory / "model.safetensors")
    examples = training.make_labeled_examples({"rex": ["yellow"]}, 1)
    validation = training.make_labeled_examples({"rex": ["yellow"]}, 1, ["yellow", "blue"])
    head = SMALL_TPOQ if model == "tiny-tpoq" else {}
    overrides = RecipeOverrides(backbone=backbone, image_size=size, epochs=1, head=head)
    return training.make_job(
        examples, model, mode="paper", overrides=overrides, validation=tuple(validation)
    )


@pytest.mark.parametrize("subgraph_count", [0, 2])
def test_gatn_learning_rates_and_weight_decay(subgraph_count):
    head = build_head(GatnSettings(subgraphs=subgraph_count), 4, 3, 2, residual=False)
    network = PaperNetwork(nn.Linear(1, 1), head, torch.eye(2, 3))
    [optimizer] = build_optimizers(network)
    groups = {parameter: group for group in optimizer.param_groups for parameter in group["params"]}
    expected_rates = {"backbone": 3e-3, "head.subgraphs": 3e-5, "head": 3e-2}
    for name, parameter in network.named_parameters():
        expected = next(rate for prefix, rate in expected_rates.items() if name.startswith(prefix))
        group = groups[parameter]
        assert (group["lr"], group["weight_decay"]) == pytest.approx((expected, 1e-4))


@pytest.mark.parametrize(
    ("name", "size", "expected_shape"),
    [
        ("resnet18", 64, (4, 512)),
        ("convnext_atto", 64, (4, 320)),
        ("mobilenetv2_100", 64, (4, 1280)),
        ("mobilenetv3_large_100", 64, (4, 960)),
        ("mobilenetv4_conv_small", 64, (4, 960)),
        ("vgg16", 288, (81, 512)),
        ("swin_tiny_patch4_window7_224", 224, (49, 768)),
        ("swin_tiny_patch4_window7_224", 288, (81, 768)),
        ("swin_large_patch4_window12_384", 448, (196, 1536)),
        ("swinv2_tiny_window8_256", 448, (196, 768)),
    ],
)
def test_backbone_gives_a_feature_map_of_its_width(name, size, expected_shape):
    with torch.device("meta"):
        backbone = CnnBackbone(name).eval()
        backbone.set_input_size(size)
        features = backbone(torch.zeros(2, 3, size, size))
    assert features.shape[1:] == expected_shape
    assert backbone.width == expected_shape[1]


@pytest.mark.parametrize(
    "backbone", ["mobilenetv3_small_050.lamb_in1k", "swin_tiny_patch4_window7_224.ms_in1k"]
)
def test_trained_model_loads_with_its_backbone(training, backbone):
    job = make_job(training, backbone, 64)
    training.collect_events(job)
    assert read_config(job.output_directory).head.predictions == "single"
    photos = [example.photo for example in job.validation]
    scores = training.compute_scores(job.output_directory, photos, ["rex"])
    assert ((scores > 0) & (scores < 1)).all()


def test_unsupported_size_is_reported(training):
    with pytest.raises(TagwrightError, match="no feature map at size 40"):
        training.collect_events(make_job(training, "maxvit_rmlp_pico_rw_256.sw_in1k", 40))


def test_gatn_keeps_the_length_of_glove_vectors(training, tmp_path):
    (glove_file := tmp_path / "glove.txt").write_text("rex 3 4\n")
    job = make_job(training, "test_resnet.r160_in1k", 32, "tiny")
    training.collect_events(replace(job, overrides=replace(job.overrides, glove_file=glove_file)))
    stored = LabelEmbeddings.read(job.output_directory / "labels.safetensors")
    assert stored.embeddings.tolist() == [[3, 4]]
