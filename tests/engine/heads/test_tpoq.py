"""Compares T-POQ with a NumPy implementation of the paper's equations."""

import numpy as np
import pytest
import torch

from engine.backbones.timm_cnn import CnnBackbone
from engine.heads.factory import build_head
from engine.heads.output import pool_regions
from engine.heads.tpoq import Tpoq, compute_class_margins
from engine.models.config import GatnSettings, TpoqSettings

TAG_COUNT, FEATURE_WIDTH, HEAD_COUNT = 5, 7, 2


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def compute_reference_scores(head, feature_map):
    """Each query's softmax over the tags and "empty": the S of Eq. 3."""
    weights = {name: tensor.numpy() for name, tensor in head.state_dict().items()}

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attention(name, *inputs):
        w, b = (np.split(weights[f"{name}.in_proj_{part}"], 3) for part in ("weight", "bias"))
        projected = [
            np.split(x @ w[i].T + b[i], HEAD_COUNT, 1) for i, x in enumerate(inputs)
        ]  # Eq. 1
        heads = [
            softmax(q @ k.T / np.sqrt(q.shape[1])) @ v for q, k, v in zip(*projected, strict=True)
        ]
        return linear(f"{name}.out_proj", np.hstack(heads))  # Eq. 2

    def feed_forward(first, second, x):
        return linear(second, np.maximum(linear(first, x), 0))

    x = linear("projection", feature_map)
    x = norm("encoder.0.norm1", x + attention("encoder.0.self_attn", x, x, x))
    memory = norm("encoder.0.norm2", x + feed_forward("encoder.0.linear1", "encoder.0.linear2", x))
    primal = head.settings.queries_enter == "first"
    x, added = (weights["queries"], 0) if primal else (0 * weights["queries"], weights["queries"])
    for name in ("decoder.0", "decoder.1"):
        x = norm(f"{name}.norms.0", x + attention(f"{name}.own", x + added, x + added, x))
        x = norm(f"{name}.norms.1", x + attention(f"{name}.cross", x + added, memory, memory))
        x = x + feed_forward(f"{name}.feed_forward.0", f"{name}.feed_forward.3", x)
        x = norm(f"{name}.norms.2", x)
    return softmax(np.hstack([linear("classes", x), linear("empty", x)]))


def build_small_head(residual, **settings):
    torch.manual_seed(0)
    settings = TpoqSettings(width=8, attention_heads=HEAD_COUNT, queries=3, **settings)
    return Tpoq(settings, FEATURE_WIDTH, FEATURE_WIDTH, TAG_COUNT, residual).double().eval()


@pytest.mark.parametrize("queries_enter", ["first", "every"])
@pytest.mark.parametrize("exhaustive", [False, True])
@torch.no_grad()
def test_standalone_head_matches_the_paper(queries_enter, exhaustive):
    head = build_small_head(False, queries_enter=queries_enter, exhaustive=exhaustive)
    for parameter in head.parameters():
        parameter.normal_(std=0.5)
    features = torch.randn(2, 4, FEATURE_WIDTH).double()
    output = head(features, torch.empty(0))
    expected = np.array(
        [compute_reference_scores(head, feature_map.numpy()) for feature_map in features]
    )
    assert expected.shape == (2, TAG_COUNT if exhaustive else 3, TAG_COUNT + 1)
    np.testing.assert_allclose(output.class_logits.softmax(2), expected, 1e-6)
    odds = np.log(expected[:, :, :-1] / expected[:, :, -1:])
    np.testing.assert_allclose(
        output.logits, odds.diagonal(0, 1, 2) if exhaustive else odds.max(1), 1e-6
    )


@torch.no_grad()
def test_single_predictions_are_the_top_class_of_each_query():
    head, independent_head = build_small_head(False, predictions="single"), build_small_head(False)
    features = 5 * torch.randn(200, 4, FEATURE_WIDTH).double()
    output = head(features, None)
    top_classes = torch.nn.functional.one_hot(output.class_logits.argmax(2), TAG_COUNT + 1)
    expected = top_classes.any(dim=1)[:, :-1]
    assert expected.any() and torch.equal(output.logits > 0, expected)
    assert (independent_head(features, None).logits > 0).sum() > expected.sum()


def test_class_margins_compare_with_the_best_other_class():
    query_logits = torch.tensor([[[3.0, 2.0, -1.0], [-2.0, -0.5, -4.0], [1.0, -3.0, -2.0]]])
    assert compute_class_margins(query_logits).tolist() == [
        [[1, -1, -4], [-2, -0.5, -4], [1, -4, -3]]
    ]


def test_head_is_invariant_to_region_order():
    head, features = build_small_head(False), torch.randn(1, 6, FEATURE_WIDTH).double()
    torch.testing.assert_close(head(features, None).logits, head(features.flip(1), None).logits)


@pytest.mark.parametrize("exhaustive", [False, True])
def test_residual_head_starts_at_initial_logits_and_has_gradients(exhaustive):
    head = build_small_head(True, exhaustive=exhaustive)
    features, initial_logits = (
        torch.randn(2, 4, FEATURE_WIDTH).double(),
        torch.randn(2, 4, TAG_COUNT).double(),
    )
    output = head(
        features, head.label_branch(torch.randn(TAG_COUNT, FEATURE_WIDTH).double()), initial_logits
    )
    torch.testing.assert_close(output.logits, pool_regions(initial_logits))
    output.logits.sum().backward()
    assert head.classes.weight.grad.abs().sum() > 0


@pytest.mark.parametrize("settings", [TpoqSettings(), GatnSettings()], ids=lambda s: s.kind)
def test_standalone_heads_run_on_a_timm_cnn(settings):
    torch.manual_seed(0)
    backbone = CnnBackbone("resnet18.a1_in1k").eval()
    head = build_head(settings, backbone.width, 300, TAG_COUNT, residual=False)
    logits = head(
        backbone(torch.rand(2, 3, 64, 64)), head.label_branch(torch.randn(TAG_COUNT, 300))
    ).logits
    logits.sum().backward()
    assert logits.shape == (2, TAG_COUNT)
    assert backbone.network.conv1.weight.grad.abs().sum() > 0
