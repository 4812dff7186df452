"""Reads label embeddings from a GloVe text file in Stanford's format: `word 0.1 -0.2 ...`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.errors import TagwrightError

# The large files also contain phrases, such as "at name@domain.com", which must not match.
_ENTRY = re.compile(r"\s*(\S+)\s+(?=-?\d*[.,]?\d+(e-?\d+)?\s)")


def read_glove_embeddings(file: Path, names: Sequence[str]) -> NDArray[np.float32]:
    """Return [names, width]: for each name, the mean vector of its words that `file` contains."""
    words = [re.findall(r"[^\W_]+", name.lower()) for name in names]
    requested_words = {word for name_words in words for word in name_words}
    vectors: dict[str, NDArray[np.float32]] = {}
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for line in lines:
                if (entry := _ENTRY.match(line)) and entry[1] in requested_words:
                    vectors.setdefault(entry[1], np.array(line[entry.end() :].split(), np.float32))
        if len({len(vector) for vector in vectors.values()}) > 1:
            raise ValueError("its vectors differ in length")
    except (OSError, ValueError) as error:
        raise TagwrightError(
            f"Cannot read {file} as GloVe vectors ({error}). "
            "Name an unzipped UTF-8 text file such as glove.6B.300d.txt."
        ) from error
    if missing := [
        name
        for name, name_words in zip(names, words, strict=True)
        if not vectors.keys() & name_words
    ]:
        raise TagwrightError(
            f"{file} has no vector for {', '.join(missing[:8])}. Rename those tags, or omit "
            "the file to use the text tower's embeddings."
        )
    return np.stack(
        [
            np.mean([vectors[word] for word in name_words if word in vectors], axis=0)
            for name_words in words
        ]
    )
