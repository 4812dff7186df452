"""Divides a large job's examples into a sample that stays in memory, and parts to stream."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
from scipy.optimize import brentq

from trainer.records import Example, TrainingJob

#: The sample and each part hold at most this many photos, and about this many photos times tags.
MAX_CHUNK_PHOTOS, MAX_CHUNK_LABELS = 6000, 3_000_000
#: The minimum expected number of each tag's positives, and of its negatives, in the sample.
MIN_SAMPLED_LABELS = 5


@dataclass(frozen=True)
class Sample:
    """`job` has only the sampled examples, and `parts` the others.

    `weights` maps a sampled photo's content hash to the inverse of its sampling probability.
    """

    job: TrainingJob
    weights: dict[str, float]
    parts: list[tuple[Example, ...]]


def sample_examples(job: TrainingJob) -> Sample:
    """Sample so that every tag's positives and negatives are represented about equally.

    The draw is a function of the content hash, so the next round samples mostly the same photos.
    """
    chunk_size = min(MAX_CHUNK_PHOTOS, MAX_CHUNK_LABELS // len(job.target_tags))
    if len(job.examples) <= chunk_size:
        return Sample(job, {}, [])
    validation_hashes = {example.photo.content_hash for example in job.validation}
    examples = [each for each in job.examples if each.photo.content_hash not in validation_hashes]
    positive_counts = Counter(key for example in examples for key in example.positives)
    negative_counts = Counter(key for example in examples for key in example.negatives)
    rarest_counts = np.array(
        [
            min(
                *map(positive_counts.__getitem__, example.positives),
                *map(negative_counts.__getitem__, example.negatives),
                len(examples),
                len(job.examples),
            )
            for example in examples
        ]
    )

    def count_excess(label_count: float) -> float:
        return np.minimum(label_count / rarest_counts, 1).sum() - min(chunk_size, len(examples))

    label_count = max(brentq(count_excess, 0, len(job.examples)), MIN_SAMPLED_LABELS)
    probabilities = np.minimum(label_count / rarest_counts, 1).tolist()
    weights = {
        example.photo.content_hash: 1 / probability
        for example, probability in zip(examples, probabilities, strict=True)
        if int(example.photo.content_hash[-8:], 16) < probability * 16**8
    }
    sampled = tuple(example for example in examples if example.photo.content_hash in weights)
    others = [example for example in examples if example.photo.content_hash not in weights]
    # Hash order spreads each tag over the parts, which gradient descent visits one at a time.
    others.sort(key=lambda example: example.photo.content_hash)
    parts = list(batched(others, chunk_size, strict=False))
    return Sample(replace(job, examples=sampled), weights, parts)
