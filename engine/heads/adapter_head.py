"""The head that training fits: a classifier for each tag, and GATN or T-POQ as a residual branch.

A tag's logit is the sum of its weighted previous logit, its weighted best-region match with a fixed
`focus` direction, its classifier's product with two views of the photo, and a bias.

GATN's label graph adds to the classifiers. T-POQ's queries decode the windows, and each adds a
correction to every tag's logit. Its set loss applies to those sums, and a tag's final logit gains a
share of its best query's correction.
"""

import math
from typing import NamedTuple, Self, override

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.heads.label_graph import LabelGraph
from engine.heads.output import HeadOutput
from engine.heads.tpoq import Tpoq
from engine.models.config import GatnSettings, TpoqSettings

#: Unit features give small dot products. These gains let ordinary learning rates move a logit.
CLASSIFIER_GAIN, FOCUS_GAIN = 12.0, 30.0
BEST_QUERY_WEIGHT = 0.1


class HeadInputs(NamedTuple):
    """`views` [photos, 2, width] are the whole photo and its mean window, and `windows` is
    [photos, windows, width], or empty for GATN. All are centered unit vectors. `previous_logits`
    and `focus_scores` are [photos, tags].
    """

    views: Tensor
    windows: Tensor
    previous_logits: Tensor
    focus_scores: Tensor


def pool_views(features: Tensor) -> Tensor:
    """Return the whole photo and the mean window [photos, 2, width] of region `features`."""
    return torch.stack([features[:, 0], features[:, 1:].mean(dim=1)], dim=1)


def compute_focus_scores(features: Tensor, focus: Tensor, centers: Tensor) -> Tensor:
    """Return each photo's best region's match [photos, tags] with `focus` [tags, width]."""
    return FOCUS_GAIN * ((features @ focus.T).amax(dim=1) - focus @ centers[1])


class AdapterHead(nn.Module):
    """The attribute names are tensor keys:

    classifiers   [tags, 2, width]  a row for each view
    coefficients  [3, tags]         of (previous logit, focus score, 1)
    focus         [tags, width]     a unit vector, or zero for a tag whose name localizes it
    centers       [2, width]        the mean of each view

    `node_count` is the size of GATN's graph.
    """

    focus: Tensor
    centers: Tensor
    _frozen_classifiers: Tensor | None

    def __init__(
        self, settings: GatnSettings | TpoqSettings, tag_count: int, width: int, node_count: int
    ) -> None:
        super().__init__()
        self.classifiers = nn.Parameter(torch.zeros(tag_count, 2, width))
        self.coefficients = nn.Parameter(torch.zeros(3, tag_count))
        self.register_buffer("focus", torch.zeros(tag_count, width))
        self.register_buffer("centers", torch.zeros(2, width))
        self.register_buffer("_frozen_classifiers", None, persistent=False)
        self.graph: LabelGraph | None = None
        self.transformer: Tpoq | None = None
        if isinstance(settings, GatnSettings):
            self.graph = LabelGraph(settings, node_count, width)
        else:
            self.transformer = Tpoq(settings, width, width, tag_count, residual=False)
            for layer in (self.transformer.classes, self.transformer.empty):
                for parameter in layer.parameters():
                    nn.init.zeros_(parameter)

    @override
    def train(self, mode: bool = True) -> Self:
        """`eval()` runs the label branch once, since it does not depend on the photo."""
        with torch.no_grad():
            self._frozen_classifiers = None if mode else self._compute_classifiers()
        return super().train(mode)

    def encode_photos(self, features: Tensor, previous_logits: Tensor) -> HeadInputs:
        """Prepare unit `features` [photos, regions, width] for `forward`."""
        return HeadInputs(
            views=functional.normalize(pool_views(features) - self.centers, dim=2),
            windows=self.encode_windows(features) if self.transformer else features[:, :0],
            previous_logits=previous_logits,
            focus_scores=compute_focus_scores(features, self.focus, self.centers),
        )

    def encode_windows(self, features: Tensor) -> Tensor:
        return functional.normalize(features[:, 1:] - self.centers[1], dim=2)

    def forward(self, inputs: HeadInputs) -> HeadOutput:
        classifiers = self._frozen_classifiers
        if classifiers is None:
            classifiers = self._compute_classifiers()
        previous_weight, focus_weight, bias = self.coefficients
        logits = (
            CLASSIFIER_GAIN * (inputs.views.flatten(1) @ classifiers.flatten(1).T)
            + previous_weight * inputs.previous_logits
            + focus_weight * inputs.focus_scores
            + bias
        )
        if self.transformer is None:
            return HeadOutput(logits)
        # Scales unit features to unit variance, which the layers' initialization assumes.
        windows = inputs.windows * math.sqrt(inputs.windows.shape[2])
        corrections = self.transformer(windows, self.focus).query_logits
        if self.transformer.settings.exhaustive:
            best_corrections = corrections.diagonal(dim1=1, dim2=2)
        else:
            best_corrections = corrections.amax(dim=1)
        # Detached: a softmax over tags would stop the classifiers from scoring several tags high.
        query_logits = logits.detach().unsqueeze(1) + corrections
        return HeadOutput(logits + BEST_QUERY_WEIGHT * best_corrections, query_logits=query_logits)

    def compute_region_logits(self, features: Tensor, index: int) -> Tensor:
        """Return the logits [photos, regions] of the tag at `index`, up to an additive constant."""
        classifier = CLASSIFIER_GAIN * self._compute_classifiers()[index].sum(dim=0)
        return features @ (classifier + FOCUS_GAIN * self.focus[index])

    def _compute_classifiers(self) -> Tensor:
        if self.graph is None:
            return self.classifiers.clone()
        return self.classifiers + self.graph(len(self.classifiers)).unsqueeze(1)
