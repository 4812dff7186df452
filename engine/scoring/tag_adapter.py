"""The result of one training round: a trained head, its calibration and its gates."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.heads.adapter_head import AdapterHead

#: The logit of a tag that a model cannot score.
UNSCORED_LOGIT = -20.0
#: The upper bound on the logit of a suppressed tag. Its confidence is below `MIN_STRICTNESS`.
SUPPRESSED_LOGIT = -1.5
# Larger logits would overflow when they are summed as odds.
_MAX_LOGIT = 30.0


def compute_domain_gate(embeddings: Tensor, centroids: Tensor, cosine_range: Tensor) -> Tensor:
    """Return an adapter's weight in [0, 1], [photos, tags], by similarity to its training photos.

    Training on aerial photos of cars, for example, must not degrade street photos of cars.
    """
    min_cosine, max_cosine = cosine_range
    return ((embeddings @ centroids.T - min_cosine) / (max_cosine - min_cosine)).clamp(0, 1)


def clamp_previous_logits(logits: Tensor) -> Tensor:
    """Bound the logits that an adapter reads, so that its head can overrule any of them."""
    return logits.clamp(UNSCORED_LOGIT, -UNSCORED_LOGIT)


def calibrate_logits(
    previous_logits: Tensor, head_logits: Tensor, coefficients: Tensor, exclusions: Tensor | None
) -> Tensor:
    """Combine the logits [photos, tags], and lower each by its excluding tags' softmax share.

    The softmax also has a class for "none of them", so improbable tags do not compete.
    `exclusions` [tags, tags] is positive for an exclusive pair. A tag without any is unchanged.
    """
    logits = coefficients[0] * previous_logits + coefficients[1] * head_logits + coefficients[2]
    if exclusions is None:
        return logits
    odds = logits.clamp(-_MAX_LOGIT, _MAX_LOGIT).exp()
    return logits - (odds @ exclusions / (1 + odds)).log1p()


def suppress_logits(logits: Tensor) -> Tensor:
    """Map `logits` below `SUPPRESSED_LOGIT`, keeping their order so that Review can rank photos."""
    return SUPPRESSED_LOGIT - functional.softplus((SUPPRESSED_LOGIT - logits) / 2) * 2


class Adapter(nn.Module):
    """Replaces the previous logits of its tags. The buffer names are tensor keys:

    columns           [tags]         index in `ModelConfig.tags`
    is_active         [tags]         False if a later round replaced the tag. It still competes
    is_known          [tags]         whether the previous logit applies outside the domain
    is_suppressed     [tags]         whether held-out photos showed the tag to be unreliable
    is_rejected_only  [tags]         whether all its labels were negative, so no logit may rise
    coefficients      [3, tags]      of (previous logit, head's logit, 1)
    exclusions        [tags, tags]   see `calibrate_logits`
    domain_centroids  [tags, width]  the mean direction of the training photos
    domain_cosines    [2, tags]      cosines with the centroid at which the domain gate is 0 and 1
    """

    columns: Tensor
    is_active: Tensor
    is_known: Tensor
    is_suppressed: Tensor
    is_rejected_only: Tensor
    coefficients: Tensor
    exclusions: Tensor
    domain_centroids: Tensor
    domain_cosines: Tensor

    def __init__(self, head: AdapterHead) -> None:
        super().__init__()
        self.head = head
        tag_count, width = head.focus.shape
        self.register_buffer("columns", torch.arange(tag_count))
        self.register_buffer("is_active", torch.ones(tag_count, dtype=torch.bool))
        self.register_buffer("is_known", torch.zeros(tag_count, dtype=torch.bool))
        self.register_buffer("is_suppressed", torch.zeros(tag_count, dtype=torch.bool))
        self.register_buffer("is_rejected_only", torch.zeros(tag_count, dtype=torch.bool))
        self.register_buffer("coefficients", torch.zeros(3, tag_count))
        self.register_buffer("exclusions", torch.zeros(tag_count, tag_count))
        self.register_buffer("domain_centroids", torch.zeros(tag_count, width))
        self.register_buffer("domain_cosines", torch.zeros(2, tag_count))

    def retire_column(self, column: int) -> None:
        """Stop scoring the tag at index `column` of `ModelConfig.tags`."""
        self.is_active[self.columns == column] = False

    def forward(self, features: Tensor, previous_logits: Tensor) -> Tensor:
        """Return the logits [photos, tags] of unit `features` [photos, regions, width]."""
        inputs = self.head.encode_photos(features, clamp_previous_logits(previous_logits))
        head_logits = self.head(inputs).logits
        logits = calibrate_logits(
            inputs.previous_logits, head_logits, self.coefficients, self.exclusions
        )
        logits = self.limit_rejected_tags(logits, previous_logits)
        suppressed = suppress_logits(logits)
        return torch.where(self.is_known, previous_logits, suppressed).lerp(
            torch.where(self.is_suppressed, suppressed, logits),
            compute_domain_gate(features[:, 0], self.domain_centroids, self.domain_cosines),
        )

    def limit_rejected_tags(self, logits: Tensor, previous_logits: Tensor) -> Tensor:
        return torch.where(self.is_rejected_only, logits.minimum(previous_logits), logits)

    def compute_region_logits(self, features: Tensor, index: int) -> Tensor | None:
        """Return the logits [photos, regions] of tag `index`, or None if its name localizes it."""
        if self.is_known[index]:
            return None
        return self.head.compute_region_logits(features, index)
