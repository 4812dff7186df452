"""The open-vocabulary classifier: zero-shot logits, a residual head and calibration."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.heads.factory import build_head
from engine.heads.output import HeadOutput
from engine.heads.projection import ProjectionWeights, freeze_weights
from engine.heads.zero_shot import TEMPERATURE, ZeroShotClassifier
from engine.models.config import GatnSettings, TpoqSettings
from engine.records import TagSpec
from engine.scoring.calibration import Calibration, compute_calibration_features
from engine.scoring.tag_relations import TagRelations

#: Every seventh reference tag is a node of GATN's graph. Using all would slow training.
NODE_STRIDE = 7
BLANK_COUNT = 48
#: Blank and noise images have a cosine of at least 0.9 with the nearest of `blanks`. A moon in a
#: black sky reaches 0.86, and ordinary photos stay below 0.75.
BLANK_COSINE = 0.885
BLANK_SLOPE = 200.0


class BaseClassifier(nn.Module):
    """The weights in an open-vocabulary model's `head.safetensors`.

    The attribute names are tensor keys: `centre` is the mean region feature, and `blanks` are the
    embeddings of blank and noise images.
    """

    centre: Tensor
    blanks: Tensor
    temperature: Tensor

    def __init__(self, settings: GatnSettings | TpoqSettings, width: int) -> None:
        super().__init__()
        self.head = build_head(settings, width, width, 1, residual=True)
        self.calibration = Calibration(width)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("blanks", torch.zeros(BLANK_COUNT, width))
        self.register_buffer("temperature", torch.tensor(TEMPERATURE))

    def label_branch(self, labels: Tensor, reference: Tensor) -> Tensor:
        return self.head.label_branch(labels, reference[::NODE_STRIDE])

    def forward(
        self, features: Tensor, label_weights: ProjectionWeights, initial_logits: Tensor
    ) -> HeadOutput:
        return self.head(features - self.centre, label_weights, initial_logits)


class PreparedClassifier(nn.Module):
    """A `BaseClassifier` with all photo-independent values precomputed for `tags`.

    `int8` is much faster on a CPU, changes confidences by about 0.005, and disables gradients.
    """

    def __init__(
        self,
        classifier: BaseClassifier,
        tags: Sequence[TagSpec],
        labels: Tensor,
        reference: Tensor,
        int8: bool = False,
    ) -> None:
        super().__init__()
        self._classifier = classifier
        self.zero_shot = ZeroShotClassifier(labels, reference, float(classifier.temperature), int8)
        self._label_weights = freeze_weights(classifier.label_branch(labels, reference), int8)
        self.centered_embeddings = functional.normalize(labels - reference.mean(dim=0), dim=1)
        self.relations = TagRelations(tags, self.centered_embeddings)
        offsets = classifier.calibration.label_branch(
            self.relations.tag_features, self.centered_embeddings, self.relations.in_vocabulary
        )
        self._offsets = nn.Buffer(offsets.detach())

    def compute_uncalibrated(self, features: Tensor) -> tuple[HeadOutput, Tensor]:
        """Return the head's output and the calibration features."""
        initial_logits = self.zero_shot(features)
        output = self._classifier(features, self._label_weights, initial_logits)
        return output, compute_calibration_features(initial_logits, output, self.relations)

    def forward(self, features: Tensor) -> HeadOutput:
        """Map `features` [photos, regions, width] to calibrated logits and raw region logits."""
        output, calibration_features = self.compute_uncalibrated(features)
        logits = self._classifier.calibration(calibration_features, self._offsets)
        blank_cosine = (features[:, 0] @ self._classifier.blanks.T).amax(dim=1, keepdim=True)
        logits = self.relations.enforce_constraints(logits).minimum(
            BLANK_SLOPE * (BLANK_COSINE - blank_cosine)
        )
        return HeadOutput(logits, output.region_logits)
