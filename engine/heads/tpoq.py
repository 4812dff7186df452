"""T-POQ: a transformer with primal object queries (Yazici et al., arXiv 2112.05485).

A standalone head follows the paper. With `predictions="single"`, as in its authors' code, each
query predicts only its top class: a tag's logit is its largest margin over a query's other classes.
With "independent" the margin is over the "empty" class alone.

A residual head departs from it, to start at the zero-shot logits and to support any tag:
- Each aligned query is initialized from one window, so there is one per window. An exhaustive query
  is initialized from its tag's highest-scoring region.
- The class layer's weights are derived from the label embeddings. Its output starts at zero, and is
  added to that region's zero-shot logits.
- The best query's logit is mixed with the whole photo's zero-shot logit.
"""

import math

import torch
from torch import Tensor, nn

from engine.heads.output import HeadOutput, pool_regions
from engine.heads.projection import ProjectionWeights, project
from engine.models.config import TpoqSettings

#: The initial logit of an exhaustive query for every tag but its own.
OTHER_TAG_LOGIT = -10.0


def compute_class_margins(query_logits: Tensor) -> Tensor:
    """Return each of `query_logits` [photos, queries, tags] minus the query's best other class.

    "Empty" is a class with logit 0. Only a query's top class can have a positive margin.
    """
    best, second_best = nn.functional.pad(query_logits, (0, 1)).topk(2).values.split(1, dim=2)
    return query_logits - torch.where(query_logits == best, second_best, best)


class DecoderLayer(nn.Module):
    """Self-attention, cross-attention and a feed-forward network, each residual and post-norm.

    The attribute names are tensor keys: `own` is the self-attention.
    """

    def __init__(self, width: int, head_count: int, dropout: float) -> None:
        super().__init__()
        self.own = nn.MultiheadAttention(width, head_count, dropout, batch_first=True)
        self.cross = nn.MultiheadAttention(width, head_count, dropout, batch_first=True)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 4 * width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.dropout = nn.Dropout(dropout)

    def forward(self, state: Tensor, memory: Tensor, position: Tensor | None) -> Tensor:
        """`position` adds the queries at each layer, as in DETR. Primal queries are `state`."""
        query = state if position is None else state + position
        attended = self.own(query, query, state, need_weights=False)[0]
        state = self.norms[0](state + self.dropout(attended))
        query = state if position is None else state + position
        attended = self.cross(query, memory, memory, need_weights=False)[0]
        state = self.norms[1](state + self.dropout(attended))
        return self.norms[2](state + self.dropout(self.feed_forward(state)))


class Tpoq(nn.Module):
    """Decodes a set of queries against the encoded feature map. Each predicts a tag or "empty"."""

    def __init__(
        self,
        settings: TpoqSettings,
        feature_width: int,
        label_width: int,
        tag_count: int,
        residual: bool,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.residual = residual
        width, head_count, dropout = settings.width, settings.attention_heads, settings.dropout
        self.projection = nn.Linear(feature_width, width)
        self.encoder = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(width, head_count, 4 * width, dropout, batch_first=True)
                for _ in range(settings.encoder_layers)
            )
        )
        self.decoder = nn.ModuleList(
            DecoderLayer(width, head_count, dropout) for _ in range(settings.decoder_layers)
        )
        query_count = tag_count if settings.exhaustive else settings.queries
        self.queries = nn.Parameter(torch.randn(query_count, width) * (0.1 if residual else 1.0))
        self.empty = nn.Linear(width, 1)
        self.classes = nn.Linear(width, width if residual else tag_count)
        if residual:
            self.label_codes = nn.Linear(label_width, width)
            for parameter in (*self.classes.parameters(), *self.empty.parameters()):
                nn.init.zeros_(parameter)

    def label_branch(self, labels: Tensor, nodes: Tensor | None = None) -> Tensor:
        """Map `labels` [tags, d], centered on `nodes`, to residual class weights [tags, width]."""
        if not self.residual:
            return labels
        if nodes is not None:
            labels = labels - nodes.mean(dim=0)
        return self.label_codes(labels) * math.sqrt(labels.shape[1] / self.settings.width)

    def forward(
        self,
        features: Tensor,
        class_weights: ProjectionWeights,
        initial_logits: Tensor | None = None,
    ) -> HeadOutput:
        """Score `features` [photos, regions, C].

        A residual head corrects `initial_logits` [photos, regions, tags].
        """
        if initial_logits is None:
            return self._forward_standalone(features)
        # Scales unit-norm features to unit variance, which the layers' initialization assumes.
        memory = self.encoder(self.projection(features * math.sqrt(features.shape[2])))
        if self.settings.exhaustive:
            best_regions = initial_logits.argmax(dim=1).unsqueeze(2)
            correction = self._compute_correction(
                self.queries + memory.take_along_dim(best_regions, 1), memory, class_weights
            )
            is_own_tag = torch.eye(
                initial_logits.shape[2], dtype=torch.bool, device=initial_logits.device
            )
            query_logits = correction + torch.where(
                is_own_tag, pool_regions(initial_logits).unsqueeze(1), OTHER_TAG_LOGIT
            )
            return HeadOutput(query_logits.diagonal(dim1=1, dim2=2), initial_logits, query_logits)
        windows = torch.arange(features.shape[1] - 1, device=features.device)
        primal_queries = self.queries[windows % len(self.queries)] + memory[:, 1:]
        region_logits = initial_logits.clone()
        region_logits[:, 1:] += self._compute_correction(primal_queries, memory, class_weights)
        return HeadOutput(pool_regions(region_logits), region_logits, region_logits[:, 1:])

    def _forward_standalone(self, features: Tensor) -> HeadOutput:
        memory = self.encoder(self.projection(features))
        decoded = self._decode(self.queries.expand(len(features), -1, -1), memory)
        query_logits = self.classes(decoded) - self.empty(decoded)
        is_single = self.settings.predictions == "single"
        margins = compute_class_margins(query_logits) if is_single else query_logits
        logits = margins.diagonal(dim1=1, dim2=2) if self.settings.exhaustive else margins.amax(1)
        return HeadOutput(logits, query_logits=query_logits)

    def _compute_correction(
        self, queries: Tensor, memory: Tensor, class_weights: ProjectionWeights
    ) -> Tensor:
        decoded = self._decode(queries, memory)
        return project(self.classes(decoded), class_weights) - self.empty(decoded)

    def _decode(self, queries: Tensor, memory: Tensor) -> Tensor:
        is_primal = self.settings.queries_enter == "first"
        state = queries if is_primal else torch.zeros_like(queries)
        for layer in self.decoder:
            state = layer(state, memory, None if is_primal else queries)
        return state
