"""Score "More like this": `python -m benchmarks.quality.similarity LABELS.csv...`.

Each label file has the columns `path` and `tags`, and is searched as a library of its own. Run
`tagwright tag` on its photos first. A result is right if it shares a tag other than "person".
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.cli.output import print_table
from app.usecases.browsing.queries import get_photo_ids_at, get_photo_row
from app.usecases.library import Library, open_library
from app.usecases.models.store import open_model
from app.usecases.tagging.scoring_context import open_feature_cache
from engine.similarity.retrieval import rank_image_matches

#: The baseline: every photo with at least this plain cosine.
BASELINE_COSINE = 0.7


def load_photos(library: Library, label_path: Path) -> tuple[NDArray[np.float32], list[set[str]]]:
    """Return the embedding and the tags of each photo in `label_path`."""
    with label_path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    photo_ids = get_photo_ids_at(library, [label_path.parent / row["path"] for row in rows])
    content_hashes = [get_photo_row(library, photo_id).content_hash for photo_id in photo_ids]
    index = open_feature_cache(library, open_model(library)).open_embedding_index()
    tags = [set(row["tags"].split(";")) - {"", "person"} for row in rows]
    return index.read_embeddings(content_hashes), tags


def measure_retrieval(embeddings: NDArray[np.float32], tags: list[set[str]]) -> NDArray[np.float64]:
    """Return the mean [baseline, search] x [precision, recall, F1] with each photo as the query."""
    mean, scores = embeddings.mean(axis=0), []
    for query_index, query in enumerate(embeddings):
        relevant = {index for index, other in enumerate(tags) if other & tags[query_index]}
        if not (relevant := relevant - {query_index}):
            continue
        projections = embeddings @ np.stack([query, mean], axis=1)
        order, match_count = rank_image_matches(query, mean, projections, embeddings.__getitem__)
        for indices in (np.flatnonzero(projections[:, 0] >= BASELINE_COSINE), order[:match_count]):
            found = set(indices.tolist()) - {query_index}
            counts = np.array([max(len(found), 1), len(relevant), (len(found) + len(relevant)) / 2])
            scores.append(len(found & relevant) / counts)
    return np.reshape(scores, (-1, 2, 3)).mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("label_paths", type=Path, nargs="+")
    rows = []
    with open_library() as library:
        for path in parser.parse_args().label_paths:
            scores = measure_retrieval(*load_photos(library, path))
            for method, values in zip(("plain cosine", "like:"), scores, strict=True):
                rows.append([path, method, *(f"{100 * value:.0f}" for value in values)])
    print_table(["Labels", "Method", "Precision", "Recall", "F1"], rows)


if __name__ == "__main__":
    main()
