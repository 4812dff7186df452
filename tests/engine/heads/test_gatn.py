"""Compares GATN with a NumPy implementation of the paper's equations."""

import numpy as np
import pytest
import torch

from engine.heads.gatn import Gatn, compute_co_occurrence_relations
from engine.heads.output import pool_regions
from engine.models.config import GatnSettings

TAG_COUNT, LABEL_WIDTH, FEATURE_WIDTH = 6, 5, 7


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def compute_correlation_matrix(z, tau, p):
    n = len(z)
    a = np.zeros((n, n))
    for i in range(n):
        cosines = [z[i] @ z[j] / np.sqrt((z[i] @ z[i]) * (z[j] @ z[j])) for j in range(n)]  # Eq. 1
        linked = [j for j in range(n) if j != i and cosines[j] >= tau]  # Eq. 2
        for j in linked:
            a[i, j] = p / len(linked)  # Eq. 3
        a[i, i] = 1 - p
    return a


def compute_reference_scores(head, z, feature_map):
    settings, weights = head.settings, {k: v.numpy() for k, v in head.state_dict().items()}
    transformed = a = compute_correlation_matrix(z, settings.threshold, settings.neighbour_weight)
    for j in range(settings.subgraphs):
        w_q, w_k, w_v = np.split(weights[f"subgraphs.{j}.qkv.weight"].T, 3, axis=1)
        attended = []
        for i in range(settings.attention_heads):
            q, k, v = (
                a @ w[:, i * TAG_COUNT : (i + 1) * TAG_COUNT] for w in (w_q, w_k, w_v)
            )  # Eq. 4
            attended.append(softmax(q @ k.T / np.sqrt(TAG_COUNT)) @ v)  # Eq. 5
        g = np.hstack(attended) @ weights[f"subgraphs.{j}.output.weight"].T  # Eq. 6
        transformed = g if j == 0 else transformed @ g  # Eq. 7
    root = np.diag((np.abs(transformed).sum(1) + 1) ** -0.5)
    graph = root @ (transformed + np.eye(TAG_COUNT)) @ root
    hidden = graph @ z @ weights["first.weight"].T  # Eq. 9
    w = graph @ np.maximum(hidden, 0.2 * hidden) @ weights["second.weight"].T
    return w @ feature_map.max(0)  # Eq. 10 and 11


@pytest.mark.parametrize("subgraphs", [0, 1, 2, 3])
@torch.no_grad()
def test_standalone_head_matches_the_paper(subgraphs):
    torch.manual_seed(subgraphs)
    settings = GatnSettings(subgraphs=subgraphs, attention_heads=2, hidden_width=9)
    head = Gatn(settings, FEATURE_WIDTH, LABEL_WIDTH, TAG_COUNT, residual=False).double()
    for parameter in head.parameters():
        parameter.normal_()
    labels = torch.rand(TAG_COUNT, LABEL_WIDTH).double() - 0.3
    labels[0], labels[1:, 0] = torch.eye(LABEL_WIDTH)[0], 0  # A tag with no neighbor.
    features = torch.randn(2, 4, FEATURE_WIDTH).double()
    expected = [
        compute_reference_scores(head, labels.numpy(), feature_map.numpy())
        for feature_map in features
    ]
    np.testing.assert_allclose(head(features, head.label_branch(labels)).logits, expected, 1e-6)


def build_residual_head():
    torch.manual_seed(0)
    return Gatn(GatnSettings(attention_width=3, hidden_width=9), 8, 8, 1, residual=True)


def test_untrained_residual_head_returns_initial_logits():
    head, initial_logits = build_residual_head(), torch.randn(2, 4, TAG_COUNT)
    output = head(
        torch.randn(2, 4, 8), head.label_branch(torch.randn(TAG_COUNT, 8)), initial_logits
    )
    torch.testing.assert_close(
        output.logits, 0.7 * initial_logits.amax(1) + 0.3 * initial_logits[:, 0]
    )
    torch.testing.assert_close(output.logits, pool_regions(output.region_logits))


@torch.no_grad()
def test_adding_a_tag_to_a_fixed_graph_changes_no_other():
    head = build_residual_head()
    head.second.weight.normal_()
    nodes, labels = torch.randn(10, 8), torch.randn(TAG_COUNT, 8)
    without_last_tag = head.label_branch(labels[:-1], nodes)
    assert without_last_tag.abs().mean() > 0.01
    torch.testing.assert_close(head.label_branch(labels, nodes)[:-1], without_last_tag)


def test_co_occurrence_is_a_conditional_probability():
    labels = torch.tensor([[1.0, 1, 0], [1, 0, 0]])
    assert compute_co_occurrence_relations(labels).tolist() == [[1, 0.5, 0], [1, 1, 0], [0, 0, 0]]
