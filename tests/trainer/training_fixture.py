"""Generates images, trains the tiny models on them in process, and scores the results."""

from itertools import count

import numpy as np
from PIL import Image

from engine.decoding.header import compute_content_hash
from engine.inference.operations import tag_photos
from engine.records import PhotoRef, TagSpec
from engine.vocabulary import get_scored_tags, read_vocabulary
from tests.fixtures.tiny_model import COLORS
from trainer.records import Example, TargetTag, TrainingJob
from trainer.train import train

PHOTO_COLORS = COLORS | {
    "yellow": (220, 220, 30),
    "cyan": (30, 220, 220),
    "purple": (220, 30, 220),
    "orange": (230, 120, 30),
    "gray": (128, 128, 128),
}
VOCABULARY = (*get_scored_tags(read_vocabulary())[:40],)
KNOWN_TAGS = [tag for tag in get_scored_tags(read_vocabulary()) if tag.key in ("dog", "cat", "car")]
TAGS = (*VOCABULARY, *KNOWN_TAGS, TagSpec("rex", ()), TagSpec("site", ()))
KEYS = [tag.key for tag in TAGS]


def are_scores_equal(first, second):
    """Compare with a tolerance: rounding depends on the batch size, which depends on caching."""
    return np.allclose(first, second, rtol=0, atol=1e-6)


class TrainingFixture:
    def __init__(self, engine, models, directory):
        self.engine, self.models, self.directory = engine, models, directory
        self._counter = count()

    def make_photos(self, color, photo_count):
        """Write `photo_count` new images of `color`, each with its own noise."""
        photos = []
        for _ in range(photo_count):
            seed = next(self._counter)
            rng = np.random.default_rng(seed)
            pixels = PHOTO_COLORS[color] + rng.normal(0, 6, 3) + rng.normal(0, 25, (16, 16, 3))
            path = self.directory / f"{color}-{seed}.png"
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((64, 64)).save(path)
            photos.append(PhotoRef(compute_content_hash(str(path)), str(path)))
        return photos

    def make_library(self, per_color, colors=tuple(PHOTO_COLORS)):
        return [photo for color in colors for photo in self.make_photos(color, per_color)]

    def make_labeled_examples(self, tags, per_color=8, colors=tuple(PHOTO_COLORS)):
        """Make fully labeled examples. `tags` maps each key to its positive colors."""
        return [
            Example(
                photo,
                positives=tuple(key for key in tags if color in tags[key]),
                negatives=tuple(key for key in tags if color not in tags[key]),
                fully_labeled=True,
            )
            for color in colors
            for photo in self.make_photos(color, per_color)
        ]

    def make_job(self, examples, model="tiny", **settings):
        keys = dict.fromkeys(
            key for example in examples for key in example.positives + example.negatives
        )
        return TrainingJob(
            model_directory=self.models / model,
            output_directory=self.directory / f"model-{next(self._counter)}",
            tags=TAGS,
            target_tags=tuple(TargetTag(key, key.title()) for key in keys),
            examples=tuple(examples),
            **settings,
        )

    def collect_events(self, job):
        return list(train(self.engine, job))

    def train(self, examples, model="tiny", **settings):
        """Return the new model's directory and the report."""
        job = self.make_job(examples, model, **settings)
        return job.output_directory, self.collect_events(job)[-1]

    def compute_scores(self, model, photos, keys=KEYS):
        scores = np.zeros((len(photos), len(keys)))
        for event in tag_photos(self.engine, self.models / model, TAGS, photos, keys):
            for result in event if isinstance(event, list) else ():
                scores[result.index] = result.reported_confidences
        return scores

    def get_tagged_colors(self, model, key):
        """Return the colors for which `model` assigns `key` to most unseen images."""
        if not hasattr(self, "_unseen"):
            self._unseen = self.make_library(5)
        assigned = self.compute_scores(model, self._unseen, [key]).reshape(-1, 5) >= 0.5
        return {color for color, row in zip(PHOTO_COLORS, assigned, strict=True) if row.sum() >= 3}
