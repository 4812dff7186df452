"""COCO-style JSON, with one annotation per tag of a photo and no bounding boxes."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from app.files.formats.jsonl_format import create_json_file, encode_json
from app.files.formats.records import BatchWriter, PhotoRecord

HEADER = '{"info": {"description": "Tags exported by Tagwright"}, "licenses": [],\n'


@contextmanager
def open_writer(path: Path) -> Iterator[BatchWriter]:
    category_ids: dict[str, int] = {}
    image_ids, annotation_ids = count(1), count(1)

    def get_category_id(name: str) -> int:
        return category_ids.setdefault(name, len(category_ids) + 1)

    def write_batch(photos: Sequence[PhotoRecord]) -> None:
        images, annotations = [], []
        for photo, image_id in zip(photos, image_ids, strict=False):
            images.append(
                {
                    "id": image_id,
                    "file_name": photo.path,
                    "width": photo.width,
                    "height": photo.height,
                    "date_captured": photo.taken,
                    "neg_category_ids": [get_category_id(name) for name in photo.rejected],
                    **photo.get_media_fields(),
                    **photo.details,
                }
            )
            if photo.from_review:
                images[-1]["review_category_ids"] = list(map(get_category_id, photo.from_review))
            annotations += [
                {
                    "id": next(annotation_ids),
                    "image_id": image_id,
                    "category_id": get_category_id(name),
                    "source": source,
                    "score": score,
                }
                for name, source, score in photo.tags
            ]
        for items, stream in ((images, output), (annotations, spool)):
            if items:
                separator = "" if items[0]["id"] == 1 else ",\n"
                stream.write(separator + encode_json(items)[1:-1])

    # Both arrays grow with each batch, so annotations are spooled to disk until the images end.
    with (
        create_json_file(path) as output,
        tempfile.TemporaryFile("w+", encoding="utf-8", dir=path.parent, prefix=".") as spool,
    ):
        output.write(HEADER + '"images": [')
        yield write_batch
        output.write('],\n"annotations": [')
        spool.seek(0)
        shutil.copyfileobj(spool, output)
        output.write(f'],\n"categories": {encode_json(_build_categories(category_ids))}}}\n')


def _build_categories(category_ids: dict[str, int]) -> list[dict[str, int | str]]:
    """Name each category by its leaf, or by its path if ambiguous: dataset tools key on names."""
    leaf_counts = Counter(tag_path.rpartition("|")[2] for tag_path in category_ids)
    categories: list[dict[str, int | str]] = []
    for tag_path, category_id in category_ids.items():
        parent, _, leaf = tag_path.rpartition("|")
        name = leaf if leaf_counts[leaf] == 1 else tag_path
        categories.append({"id": category_id, "name": name, "supercategory": parent})
    return categories
