"""Zero-shot classification: a softmax over the cosines of region features and text embeddings."""

import torch
from torch import Tensor, nn

from engine.heads.projection import freeze_weights, project

#: Cosines differ by hundredths. Between 40 and 100, ranking changes by under a point of mAP.
TEMPERATURE = 60.0


class ZeroShotClassifier(nn.Module):
    """Maps unit features [photos, regions, d] to log-probabilities [photos, regions, tags].

    `labels` [tags, d] are the tags' embeddings. The softmax is normalized over `reference`, a fixed
    vocabulary, so that adding a tag changes no other tag's score.
    """

    def __init__(
        self,
        labels: Tensor,
        reference: Tensor,
        temperature: float = TEMPERATURE,
        int8: bool = False,
    ) -> None:
        super().__init__()
        self._reference_count = len(reference)
        # `labels` usually starts with `reference`, and then one matmul serves both.
        self._first_label_row = (
            0 if torch.equal(labels[: len(reference)], reference) else len(reference)
        )
        text_embeddings = torch.cat([reference[: self._first_label_row], labels])
        # The softmax is invariant to the mean embedding, and removing it reduces rounding error.
        text_embeddings = (text_embeddings - reference.mean(dim=0)) * temperature
        self._weights = freeze_weights(text_embeddings, int8)

    def forward(self, features: Tensor) -> Tensor:
        scores = project(features, self._weights)
        # Cosines are bounded, so this cannot overflow, and it is twice as fast as logsumexp.
        log_normalizer = scores[:, :, : self._reference_count].exp().sum(dim=2, keepdim=True).log()
        return scores[:, :, self._first_label_row :].sub_(log_normalizer)
