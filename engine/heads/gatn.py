"""GATN: Graph Attention Transformer Network (Yuan et al., arXiv 2203.04049).

A standalone head follows the paper, with Eq. 3's missing factor R' restored and its division
guarded. Eq. 9's degree sums absolute values, since a product of sub-graphs can be negative.

A residual head departs from it, to start at the zero-shot logits and to support any tag:
- The graph network's output is added to those logits, and its last layer is initialized to zero.
- The maximum is taken over the regions' scores, not their features, and mixed with the whole
  photo's score.
- Embeddings are centered before Eq. 1, or every pair would pass the threshold.
- The weights of Eq. 4 and 6, which have a row for each tag, are derived from the embeddings.
- The graph may be a fixed set of `nodes` that send messages to each tag and receive none from it,
  so that adding a tag changes no other tag's score.
"""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.heads.output import HeadOutput, pool_regions
from engine.heads.projection import ProjectionWeights, project
from engine.models.config import GatnSettings

#: Unit features give small dot products. This gain lets ordinary learning rates move a logit.
CORRECTION_GAIN = 10.0


def compute_cosine_relations(tags: Tensor, nodes: Tensor) -> Tensor:
    """Return R of Eq. 1, [tags, nodes]."""
    return functional.normalize(tags, dim=1) @ functional.normalize(nodes, dim=1).T


def compute_co_occurrence_relations(labels: Tensor) -> Tensor:
    """Return ML-GCN's R, P(j | i), from binary `labels` [photos, tags]. Used as a baseline."""
    pair_counts = labels.T @ labels
    return pair_counts / pair_counts.diagonal().clamp(min=1).unsqueeze(1)


def compute_neighbor_weights(relations: Tensor, threshold: float, weight: float) -> Tensor:
    """Return A of Eq. 2 and 3 without its diagonal, which is 1 - `weight` throughout."""
    adjacency = (relations >= threshold).to(relations.dtype)
    adjacency.diagonal().zero_()
    return weight * adjacency / adjacency.sum(dim=1, keepdim=True).clamp(min=1)


class SubGraph(nn.Module):
    """Eq. 4 to 6: one multi-head attention over the graph's rows, giving G_j."""

    def __init__(self, basis_width: int, head_count: int, width: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.qkv = nn.Linear(basis_width, 3 * head_count * width, bias=False)
        self.output = nn.Linear(head_count * width, basis_width, bias=False)

    def forward(self, rows: Tensor, node_count: int) -> Tensor:
        """Map `rows` [tags, basis] to [tags, basis], attending to the first `node_count` rows."""
        query, key, value = (
            self.qkv(rows).unflatten(1, (3, self.head_count, -1)).permute(1, 2, 0, 3)
        )
        attended = functional.scaled_dot_product_attention(
            query, key[:, :node_count], value[:, :node_count]
        )
        return self.output(attended.transpose(0, 1).flatten(1))


def propagate_features(graph: Tensor, self_loop_weight: float, values: Tensor) -> Tensor:
    """Apply Eq. 9's D^-1/2 (A' + I) D^-1/2 H. The first rows of `graph` [tags, nodes] are nodes."""
    scale = (graph.abs().sum(dim=1, keepdim=True) + self_loop_weight).rsqrt()
    scaled = scale * values
    return scale * (graph @ scaled[: graph.shape[1]] + self_loop_weight * scaled)


class Gatn(nn.Module):
    """Scores photos with classifiers that a graph network generates from the label embeddings.

    With the co-occurrence graph, the trainer must fill the buffer `co_occurrence`. The attribute
    names are tensor keys: `first` and `second` are the weights of the two graph convolutions.
    """

    co_occurrence: Tensor | None

    def __init__(
        self,
        settings: GatnSettings,
        feature_width: int,
        label_width: int,
        tag_count: int,
        residual: bool,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.residual = residual
        basis_width = label_width if residual else tag_count
        self.subgraphs = nn.ModuleList(
            SubGraph(basis_width, settings.attention_heads, settings.attention_width or tag_count)
            for _ in range(settings.subgraphs)
        )
        self.first = nn.Linear(label_width, settings.hidden_width, bias=False)
        self.second = nn.Linear(settings.hidden_width, feature_width, bias=False)
        uses_co_occurrence = settings.graph == "co-occurrence"
        self.register_buffer("co_occurrence", torch.eye(tag_count) if uses_co_occurrence else None)
        if residual:
            nn.init.zeros_(self.second.weight)

    def label_branch(self, labels: Tensor, nodes: Tensor | None = None) -> Tensor:
        """Map `labels` [tags, d] to the classifiers W [tags, C], which are independent of the
        photo.
        """
        tags = labels if nodes is None else torch.cat([nodes, labels])
        node_count = len(labels if nodes is None else nodes)
        if self.residual and node_count > 1:
            tags = functional.normalize(tags - tags[:node_count].mean(dim=0), dim=1)
        graph, self_loop_weight = self._build_graph(tags, node_count)
        hidden = functional.leaky_relu(
            propagate_features(graph, self_loop_weight, self.first(tags)), 0.2
        )
        return self.second(propagate_features(graph, self_loop_weight, hidden)[-len(labels) :])

    def _build_graph(self, tags: Tensor, node_count: int) -> tuple[Tensor, float]:
        """Return A' of Eq. 7, [tags, nodes], and the weight of the self-loops."""
        nodes = tags[:node_count]
        relations = self.co_occurrence
        if relations is None:
            relations = compute_cosine_relations(tags, nodes)
        weight = self.settings.neighbour_weight
        neighbors = compute_neighbor_weights(relations, self.settings.threshold, weight)
        if not self.subgraphs:
            return neighbors, 2 - weight
        if self.residual:
            rows = neighbors @ nodes + (1 - weight) * tags
            subgraphs = [layer(rows, node_count) @ nodes.T for layer in self.subgraphs]
        else:
            rows = neighbors + (1 - weight) * torch.eye(node_count, device=tags.device)
            subgraphs = [layer(rows, node_count) for layer in self.subgraphs]
        return reduce(lambda left, right: left @ right[:node_count], subgraphs), 1.0

    def forward(
        self, features: Tensor, classifiers: ProjectionWeights, initial_logits: Tensor | None = None
    ) -> HeadOutput:
        """Score `features` [photos, regions, C].

        A residual head corrects `initial_logits` [photos, regions, tags].
        """
        if initial_logits is None:
            pooled = features.amax(dim=1)  # Eq. 10
            return HeadOutput(
                project(pooled, classifiers), project(features, classifiers)
            )  # Eq. 11
        region_logits = project(features * CORRECTION_GAIN, classifiers).add_(initial_logits)
        return HeadOutput(pool_regions(region_logits), region_logits)
