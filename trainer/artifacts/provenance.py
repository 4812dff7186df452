"""Records which photos a model was trained on. Imports no torch.

This is per-photo data, so it is stored beside the model files and is never exported.
"""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

PROVENANCE_FILE = "seen.npz"


@dataclass(frozen=True, slots=True)
class TrainingProvenance:
    """`content_hashes` identifies the training photos of a model and of its ancestors.

    `held_out_logits[tag_key][content_hash]` is the logit that the tag's last adapter gave that
    example while it was held out. Scores on training photos are optimistic, so these are the
    baseline for the next round.
    """

    content_hashes: frozenset[str] = frozenset()
    held_out_logits: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def read(cls, model_directory: Path) -> Self:
        """Read the provenance, which is empty for a built-in or imported model."""
        try:
            with np.load(model_directory / PROVENANCE_FILE) as stored:
                content_hashes, ends = stored["photos"], stored["ends"]
                rows, logits = (np.split(stored[name], ends) for name in ("rows", "logits"))
                held_out_logits = {
                    key: dict(zip(content_hashes[indices].tolist(), values.tolist(), strict=True))
                    for key, indices, values in zip(stored["keys"].tolist(), rows, logits)  # noqa: B905
                }
        except OSError, ValueError, KeyError, IndexError, EOFError, zipfile.BadZipFile:
            return cls()
        return cls(frozenset(content_hashes.tolist()), held_out_logits)

    def write(self, model_directory: Path) -> None:
        """Store the logits as one flat array, split per tag at `ends`."""
        content_hashes = sorted(self.content_hashes)
        row_by_hash = {content_hash: row for row, content_hash in enumerate(content_hashes)}
        per_tag = self.held_out_logits.values()
        rows = [row_by_hash[content_hash] for tag_logits in per_tag for content_hash in tag_logits]
        logits = [logit for tag_logits in per_tag for logit in tag_logits.values()]
        np.savez_compressed(
            model_directory / PROVENANCE_FILE,
            photos=np.array(content_hashes, dtype=str),
            keys=np.array(list(self.held_out_logits), dtype=str),
            ends=np.cumsum([len(tag_logits) for tag_logits in per_tag], dtype=np.int64),
            rows=np.array(rows, np.int32),
            logits=np.array(logits, np.float32),
        )


def read_training_hashes(model_directory: Path) -> frozenset[str]:
    """Return the content hashes of the known training photos of the model in `model_directory`."""
    return TrainingProvenance.read(model_directory).content_hashes
