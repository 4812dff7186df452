"""The output of both heads, and the region pooling of residual heads."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

#: Small objects score in one region and scenes in the whole photo. This mix ranks both well.
BEST_REGION_WEIGHT = 0.7


@dataclass(frozen=True, slots=True)
class HeadOutput:
    """`logits` [photos, tags] and `region_logits` [photos, regions, tags].

    Only T-POQ sets `query_logits` [photos, queries, tags], which are relative to the "empty" class.
    A standalone T-POQ's queries have no position, so its `region_logits` is None.
    """

    logits: Tensor
    region_logits: Tensor | None = None
    query_logits: Tensor | None = None

    @property
    def class_logits(self) -> Tensor:
        """T-POQ's x of Eq. 3, [photos, queries, tags + 1], with "empty" last."""
        if self.query_logits is None:
            raise TypeError("query_logits is None: only T-POQ has queries")
        return functional.pad(self.query_logits, (0, 1))


def pool_regions(region_logits: Tensor) -> Tensor:
    """Pool [photos, regions, tags] to [photos, tags]. Region 0 is the whole photo."""
    return region_logits[:, 0].lerp(region_logits.amax(dim=1), BEST_REGION_WEIGHT)
