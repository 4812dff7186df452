import pytest
import torch
from torch.nn import functional

from engine.heads.adapter_head import AdapterHead
from engine.heads.gatn import compute_cosine_relations
from trainer.adapters import head_training
from trainer.recipes import ADAPTER_HEADS

TAG_COUNT, NODE_COUNT, WIDTH = 4, 12, 16


def train_head(kind, step_count=20):
    """Return a head that was trained on random data, with its inputs and targets."""
    torch.manual_seed(0)
    head = AdapterHead(ADAPTER_HEADS[kind], TAG_COUNT, WIDTH, NODE_COUNT)
    if head.graph:
        nodes = functional.normalize(torch.randn(NODE_COUNT, WIDTH) + 0.5, dim=1)
        head.graph.set_nodes(nodes, compute_cosine_relations(nodes, nodes))
    features = functional.normalize(torch.randn(24, 5, WIDTH), dim=2)
    inputs = head.encode_photos(features, torch.zeros(24, TAG_COUNT))
    targets = (features[:, 1, :TAG_COUNT] > 0.1).float()
    optimizer = torch.optim.Adam(head.parameters(), 0.02)
    for _ in range(step_count):
        optimizer.zero_grad()
        compute_loss(head, inputs, targets).backward()
        optimizer.step()
    return head, inputs, targets


def compute_loss(head, inputs, targets):
    weights = torch.ones_like(targets)
    return head_training.compute_adapter_loss(head, head(inputs), targets, targets, weights)


def test_every_row_of_each_subgraph_has_weight_on_its_neighbors():
    graph = train_head("gatn", step_count=0)[0].graph
    for subgraph in graph.compute_subgraphs(graph.first(graph.nodes)):
        torch.testing.assert_close(subgraph.sum(dim=1), torch.ones(NODE_COUNT))
        assert subgraph[:, 1:].sum(dim=1).median() > 0.15


@pytest.mark.parametrize("removed", ["edges", "attention", "built-in nodes"])
def test_removing_a_part_of_the_graph_changes_the_scores(removed):
    head, inputs, _ = train_head("gatn")
    expected, graph = head.eval()(inputs).logits, head.graph
    match removed:
        case "edges":
            graph.adjacency[:, 1:] = 0
        case "attention":
            graph.subgraphs = torch.nn.ModuleList()
        case "built-in nodes":
            graph.nodes[TAG_COUNT:] = 0
    assert (head.eval()(inputs).logits - expected).abs().max() > 0.05


@pytest.mark.parametrize("kind", ["gatn", "tpoq"])
def test_every_weight_gets_a_gradient(kind):
    head, _, _ = train_head(kind, step_count=5)
    for name, parameter in head.named_parameters():
        assert parameter.grad.abs().max() > 1e-6, name


def test_the_queries_change_the_scores_and_the_set_loss_dominates_their_gradient(monkeypatch):
    head, inputs, targets = train_head("tpoq", step_count=5)
    queries = head.transformer.queries
    [gradient] = torch.autograd.grad(compute_loss(head, inputs, targets), queries)
    monkeypatch.setattr(head_training, "SET_LOSS_WEIGHT", 0)
    [other_gradient] = torch.autograd.grad(compute_loss(head, inputs, targets), queries)
    assert (gradient - other_gradient).norm() > other_gradient.norm()
    expected = head(inputs).logits
    queries.detach().zero_()
    assert (head(inputs).logits - expected).abs().max() > 0.005
