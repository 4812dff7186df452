"""GATN's label branch for adapters (Yuan et al., arXiv 2203.04049): graph, attention, convolution.

Its output is added to each trained tag's own classifier. Departures from the paper:
- The nodes are the trained tags, followed by the built-in tags that are most similar to them.
- A node keeps its `MAX_NEIGHBORS` strongest edges, so the cost is linear in the number of tags.
- Eq. 4 derives queries and keys from the node embeddings, and each sub-graph G_j is the attention
  matrix itself, with A as its prior. Every row of G_j, and so of Eq. 7's product, then sums to 1.
  Eq. 6's unnormalized sub-graphs multiply to a graph that is numerically zero.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.heads.gatn import compute_neighbor_weights
from engine.models.config import GatnSettings

MAX_NEIGHBORS = 8
#: Unbounded attention can saturate on the self-loops, which leaves the edges without gradients.
MAX_ATTENTION_LOGIT = 2.0


class LabelGraph(nn.Module):
    """Maps the label embeddings to residual classifiers. The attribute names are tensor keys:

    nodes      [nodes, width]  centered unit embeddings, the trained tags first
    neighbors  [nodes, edges]  the node index of each edge. Edge 0 is the self-loop
    adjacency  [nodes, edges]  A of Eq. 3, which is 0 for an unused edge
    """

    nodes: Tensor
    neighbors: Tensor
    adjacency: Tensor

    def __init__(self, settings: GatnSettings, node_count: int, width: int) -> None:
        super().__init__()
        self.settings = settings
        edge_count = min(node_count, 1 + MAX_NEIGHBORS)
        attention_width = settings.attention_heads * (settings.attention_width or node_count)
        self.first = nn.Linear(width, settings.hidden_width, bias=False)
        self.subgraphs = nn.ModuleList(
            nn.Linear(settings.hidden_width, 2 * attention_width, bias=False)
            for _ in range(settings.subgraphs)
        )
        self.second = nn.Linear(settings.hidden_width, width, bias=False)
        nn.init.zeros_(self.second.weight)
        self.register_buffer("nodes", torch.zeros(node_count, width))
        self.register_buffer("neighbors", torch.zeros(node_count, edge_count, dtype=torch.long))
        self.register_buffer("adjacency", torch.zeros(node_count, edge_count))

    def set_nodes(self, nodes: Tensor, relations: Tensor) -> None:
        """Build the graph of `nodes` from R of Eq. 1, `relations` [nodes, nodes]."""
        relations = relations.clone().fill_diagonal_(torch.inf)
        strongest, neighbors = relations.topk(self.neighbors.shape[1])
        sparse = torch.full_like(relations, -torch.inf).scatter(1, neighbors, strongest)
        weight = self.settings.neighbour_weight
        adjacency = compute_neighbor_weights(sparse, self.settings.threshold, weight)
        self.nodes.copy_(nodes)
        self.neighbors.copy_(neighbors)
        self.adjacency.copy_(adjacency.fill_diagonal_(1 - weight).gather(1, neighbors))

    def forward(self, tag_count: int) -> Tensor:
        """Return the classifiers [tag_count, width] of the first `tag_count` nodes (Eq. 9)."""
        # Scales unit embeddings to unit variance, which the layer's initialization assumes.
        hidden = self.first(self.nodes) * math.sqrt(self.nodes.shape[1])
        subgraphs = self.compute_subgraphs(hidden)
        hidden = functional.leaky_relu(self._propagate(subgraphs, hidden), 0.2)
        return self.second(self._propagate(subgraphs, hidden)[:tag_count]) / hidden.shape[1]

    def compute_subgraphs(self, hidden: Tensor) -> list[Tensor]:
        """Return each G_j [nodes, edges] (Eq. 4 to 6), or A itself if there is no attention."""
        subgraphs = []
        for layer in self.subgraphs:
            query, key = (
                layer(hidden).unflatten(1, (2, self.settings.attention_heads, -1)).unbind(1)
            )
            keys = functional.embedding(self.neighbors, key.flatten(1)).unflatten(2, key.shape[1:])
            scores = (query.unsqueeze(1) * keys).sum(dim=3) / math.sqrt(query.shape[2])
            scores = MAX_ATTENTION_LOGIT * (scores / MAX_ATTENTION_LOGIT).tanh()
            subgraphs.append((scores + self.adjacency.log().unsqueeze(2)).softmax(1).mean(dim=2))
        return subgraphs or [self.adjacency]

    def _propagate(self, subgraphs: list[Tensor], values: Tensor) -> Tensor:
        """Apply Eq. 9's normalized A' + I to `values`, where A' is the product of `subgraphs`."""
        messages = values
        for subgraph in reversed(subgraphs):
            messages = functional.embedding_bag(
                self.neighbors, messages, mode="sum", per_sample_weights=subgraph
            )
        return (messages + values) / 2
