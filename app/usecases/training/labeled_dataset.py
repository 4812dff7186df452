"""Resolve a label file's photos and tags to model inputs. Nothing here writes to the catalog."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.catalog.tags.name_resolver import generate_tag_key
from app.catalog.tags.tree import split_tag_path
from app.usecases.job import Job
from app.usecases.tagging.scoring_context import ScoringContext
from engine.decoding.errors import TaskFailure
from engine.decoding.file_types import is_video
from engine.decoding.header import compute_content_hash
from engine.errors import TagwrightError
from engine.events import FileErrorNotice, Notice, Phase, Progress
from engine.records import PhotoRef, TagSpec
from engine.system.process_pool import ProcessPool, get_usable_core_count
from engine.vocabulary import casefold_name
from trainer.data.dataset_readers import read_dataset
from trainer.data.label_file import LabelRow

#: Unreadable photos beyond this many are only counted.
MAX_LISTED_FAILURES = 50
HASH_BATCH_SIZE = 32
PHOTOS_PER_PROCESS = 500


@dataclass(frozen=True, slots=True)
class LabelColumn:
    """One tag of a label file, which spells it `source_name`.

    `name` is its full path in this library. `tag_id` is None for a new tag.
    """

    source_name: str
    name: str
    spec: TagSpec
    tag_id: int | None


@dataclass(frozen=True, slots=True)
class LabeledDataset:
    """The readable photos of a label file. `labels` is [photos, columns].

    `complete` means that a tag which a row does not list is a negative.
    """

    rows: list[LabelRow]
    photos: list[PhotoRef]
    columns: list[LabelColumn]
    labels: NDArray[np.int8]
    complete: bool


def load_labeled_dataset(
    context: ScoringContext, source: Path, voc_split: str
) -> Job[LabeledDataset]:
    """Read `source` and hash its photos. `voc_split` applies if `source` is a VOC directory."""
    yield Progress(Phase.READING, f"Reading {source.name}", unit="files")
    label_file = read_dataset(source, voc_split)
    columns = [_resolve_column(context, name) for name in label_file.tags]
    paths = [str(row.path) for row in label_file.rows]
    arguments = [(path,) for path in paths]
    photos_by_index: dict[int, PhotoRef] = {}
    failures = []
    with (
        ProcessPool(min(get_usable_core_count(), 1 + len(paths) // PHOTOS_PER_PROCESS)) as pool,
        closing(pool.map(compute_content_hash, arguments, batch_size=HASH_BATCH_SIZE)) as results,
    ):
        for index, result in enumerate(results):
            if isinstance(result, TaskFailure):
                failures.append(FileErrorNotice(paths[index], result.error_message))
            else:
                photos_by_index[index] = PhotoRef(
                    result, paths[index], is_video=is_video(paths[index])
                )
            if index % HASH_BATCH_SIZE == 0:
                yield Progress(Phase.HASHING, "Reading the labelled photos", index, len(paths))
    if not photos_by_index:
        raise TagwrightError(
            f"None of the photos in {source} can be read ({failures[0].text}). "
            "Its paths must be absolute, or relative to the file's own folder."
        )
    yield from failures[:MAX_LISTED_FAILURES]
    if len(failures) > MAX_LISTED_FAILURES:
        yield Notice(f"{len(failures) - MAX_LISTED_FAILURES:,} more photos cannot be read.")
    return LabeledDataset(
        rows=[label_file.rows[index] for index in photos_by_index],
        photos=list(photos_by_index.values()),
        columns=columns,
        labels=label_file.to_matrix()[list(photos_by_index)],
        complete=label_file.fully_labeled,
    )


def _resolve_column(context: ScoringContext, source_name: str) -> LabelColumn:
    """Match `source_name` to a tag. A tag unknown to the model is prompted with its name."""
    tree, levels = context.tree, split_tag_path(source_name)
    if tag := tree.find_tag(source_name):
        trained_prompts = {trained.key: trained.prompts for trained in context.model.config.tags}
        prompts = trained_prompts.get(tag.key, (tag.prompt or tag.name,))
        spec = context.specs.get(tag.key) or TagSpec(tag.key, prompts)
        return LabelColumn(source_name, tree.get_path(tag.id), spec, tag.id)
    # A built-in tag that the user deleted still has its spec.
    built_in_spec = context.specs.get(casefold_name(levels[-1]))
    if built_in_spec and built_in_spec.key not in tree.ids_by_key:
        spec = built_in_spec
    else:
        spec = TagSpec(generate_tag_key(tree, levels), (levels[-1],))
    return LabelColumn(source_name, "|".join(levels), spec, None)
