"""The inputs of adapter training, and their storage in chunks of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from engine.heads.adapter_head import AdapterHead, HeadInputs, compute_focus_scores
from engine.records import PhotoRef
from trainer.adapters.initialization import Vocabulary
from trainer.adapters.supervision import Supervision

#: Returns the unit region features [photos, regions, width] of photos, on the training device.
type FeatureReader = Callable[[Sequence[PhotoRef]], Tensor]

READ_BATCH_SIZE = 64
#: For a tag with an uninformative name: the number of embeddings borrowed, and the sample sizes.
BORROWED_TAG_COUNT, POSITIVE_SAMPLE_SIZE, BASELINE_SAMPLE_SIZE = 3, 12, 96


class Chunk(NamedTuple):
    """A set of photos that fits in memory.

    `views` [photos, 2, width] are as `pool_views` returns them. `targets`, which is NaN where the
    label is unknown, and `previous_logits` are [photos, tags]. A photo is held out of the head
    whose index is its item in `folds`.
    """

    photos: Sequence[PhotoRef]
    views: Tensor
    previous_logits: Tensor
    targets: Tensor
    folds: Tensor


@dataclass(frozen=True)
class AdapterInputs:
    """`sample` holds the photos that are cross-validated.

    Each of `fold_count` heads leaves one fold out, and the final head, whose index is
    `fold_count`, trains on all folds. `from_review` and `photo_weights` describe `sample`, as in
    `HeldOutScores`. All tensors are on the CPU.
    """

    sample: Chunk
    fold_count: int
    from_review: Tensor
    photo_weights: Tensor
    supervision: Supervision
    vocabulary: Vocabulary
    read_features: FeatureReader
    device: torch.device


def iter_features(inputs: AdapterInputs, photos: Sequence[PhotoRef]) -> Iterator[Tensor]:
    return map(inputs.read_features, batched(photos, READ_BATCH_SIZE, strict=False))


def borrow_focus(inputs: AdapterInputs) -> Tensor:
    """Return each head's focus [heads, tags, width], which is zero for a named tag.

    A tag with an uninformative name borrows the built-in tags that best match its positives. "Rex"
    then starts by looking for a dog in every region, however small it is.
    """
    sample, reference = inputs.sample, inputs.vocabulary.reference.to(inputs.device)
    focus = torch.zeros(inputs.fold_count + 1, *inputs.vocabulary.trained.shape)
    is_unnamed = ~inputs.supervision.is_named
    if not (len(reference) and is_unnamed.any()):
        return focus
    positives = sample.targets[:, is_unnamed] == 1
    positives &= positives.cumsum(dim=0) <= POSITIVE_SAMPLE_SIZE
    is_baseline = torch.arange(len(positives)) % -(-len(positives) // BASELINE_SAMPLE_SIZE) == 0
    rows = (positives.any(dim=1) | is_baseline).nonzero()[:, 0]
    batches = iter_features(inputs, [sample.photos[row] for row in rows.tolist()])
    matches = torch.cat([(features @ reference.T).amax(dim=1) for features in batches]).cpu()
    deviation, mean = torch.std_mean(matches[is_baseline[rows]], dim=0, correction=0)
    z_scores = (matches - mean) / (deviation + 1e-6)
    for head_index, head_focus in enumerate(focus):
        training_positives = positives[rows] & (sample.folds[rows] != head_index).unsqueeze(1)
        leads = training_positives.T.float() @ z_scores
        borrowed = leads.topk(min(BORROWED_TAG_COUNT, len(reference))).indices
        head_focus[is_unnamed] = functional.normalize(
            inputs.vocabulary.reference[borrowed].sum(dim=1), dim=1
        )
    return focus


class ChunkStore:
    """The encoded chunks of `inputs`, of which all but the sample are files in `directory`."""

    def __init__(self, inputs: AdapterInputs, directory: Path) -> None:
        self._inputs, self._directory = inputs, directory
        self.centers = inputs.sample.views.mean(dim=0)
        self.focus = borrow_focus(inputs)
        self._sample = self._encode_chunk(inputs.sample)
        self._photos = [inputs.sample.photos]
        self.folds = [inputs.sample.folds]

    def add_chunk(self, chunk: Chunk) -> None:
        torch.save(self._encode_chunk(chunk), self._directory / str(len(self._photos)))
        self._photos.append(chunk.photos)
        self.folds.append(chunk.folds)

    def iter_batches(
        self, chunk_index: int, head_index: int, batches: Iterable[Tensor], head: AdapterHead | None
    ) -> Iterator[tuple[HeadInputs, Tensor]]:
        """Yield the inputs and targets of `batches` of rows, with windows if `head` reads them."""
        tensors = torch.load(self._directory / str(chunk_index)) if chunk_index else self._sample
        photos, device = self._photos[chunk_index], self._inputs.device
        *shared, focus_scores = tensors
        shared = [tensor.to(device) for tensor in (*shared, focus_scores[head_index])]
        for rows in batches:
            views, previous_logits, targets, scores = (tensor[rows].float() for tensor in shared)
            windows = views[:, :0]
            if head and head.transformer:
                features = self._inputs.read_features([photos[row] for row in rows.tolist()])
                windows = head.encode_windows(features)
            yield HeadInputs(views, windows, previous_logits, scores), targets

    def _encode_chunk(self, chunk: Chunk) -> list[Tensor]:
        head_count, device = len(self.focus), self._inputs.device
        focus_scores = torch.zeros(head_count, *chunk.targets.shape, dtype=torch.half)
        if (has_focus := self.focus[-1].any(dim=1)).any():
            # The heads often borrow the same embeddings, which are scored once.
            focus, indices = (
                self.focus[:, has_focus].flatten(0, 1).unique(dim=0, return_inverse=True)
            )
            focus, centers = focus.to(device), self.centers.to(device)
            batches = iter_features(self._inputs, chunk.photos)
            scores = torch.cat([compute_focus_scores(batch, focus, centers) for batch in batches])
            scores = scores.cpu().half()[:, indices].unflatten(1, (head_count, -1))
            focus_scores[:, :, has_focus] = scores.transpose(0, 1)
        views = functional.normalize(chunk.views - self.centers, dim=2)
        return [views, chunk.previous_logits, chunk.targets.half(), focus_scores]
