"""The training set of the built-in models: COCO's and VOC's training photos, and blank images.

COCO's and VOC's own labels cover 80 tags. `model_labels.csv` covers the rest of the vocabulary for
the same photos. It is model-labelled: a vision-language model was given each photo with about 40
candidate tags and the common ones. Where the two disagree, the datasets' labels take precedence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from engine.decoding.decoder import open_upright
from engine.records import TagSpec
from engine.scoring.base_classifier import BLANK_COUNT
from engine.vocabulary import VocabularyEntry, casefold_name, get_scored_tags
from trainer.data.label_file import read_label_file

SETS = ("coco", "voc")
MODEL_LABELS = Path(__file__).with_name("model_labels.csv")
#: The range of each side's fraction that a crop keeps, which rarely removes a labeled object.
CROP_SIDES = 0.75, 0.97


@dataclass(frozen=True, slots=True)
class StarterDataset:
    """`targets` [photos, tags] is 1, 0 or NaN. `human_labeled` [tags] marks the datasets' tags.

    `views` has three lists of files: the photos, their mirror images and their crops. The last
    `BLANK_COUNT` photos are blank.
    """

    views: list[list[Path]]
    targets: Tensor
    human_labeled: Tensor


def index_columns_by_name(entries: Sequence[VocabularyEntry]) -> dict[str, int]:
    """Map each scored tag's casefolded name and synonyms to its column."""
    scored = [entry for entry in entries if not entry.is_heading]
    return {
        casefold_name(name): index
        for index, entry in enumerate(scored)
        for name in (entry.path[-1], *entry.synonyms)
    }


def load_starter_dataset(
    data_directory: Path, entries: Sequence[VocabularyEntry], temporary_directory: Path
) -> StarterDataset:
    tags, column_by_name = get_scored_tags(entries), index_columns_by_name(entries)
    rows = read_label_file(MODEL_LABELS).rows
    paths = [data_directory / row.raw_path for row in rows]
    targets = torch.zeros(len(rows), len(tags))
    for photo_targets, row in zip(targets, rows, strict=True):
        for names, value in ((row.unsure, torch.nan), (row.positives, 1.0)):
            for name in names:
                photo_targets[_get_ancestor_columns(name, tags, column_by_name)] = value
    index_by_path = {path.resolve(): index for index, path in enumerate(paths)}
    human_labeled = torch.zeros(len(tags), dtype=torch.bool)
    for name in SETS:
        label_file = read_label_file(data_directory / name / "train.csv")
        columns = [column_by_name[casefold_name(tag)] for tag in label_file.tags]
        human_labeled[columns] = True
        for row, labels in zip(
            label_file.rows, torch.from_numpy(label_file.to_matrix()), strict=True
        ):
            photo_targets = targets[index_by_path[row.path.resolve()]]
            photo_targets[columns] = torch.where(labels < 0, torch.nan, labels.float())
            for tag in row.positives:
                photo_targets[_get_ancestor_columns(tag, tags, column_by_name)] = 1.0
    blanks = write_blank_images(temporary_directory, BLANK_COUNT, seed=0)
    targets = torch.cat([targets, torch.zeros(len(blanks), len(tags))])
    return StarterDataset(_write_views(paths + blanks, temporary_directory), targets, human_labeled)


def _write_views(paths: list[Path], directory: Path) -> list[list[Path]]:
    rng = np.random.default_rng(0)
    mirrored, cropped = (
        [directory / f"{view}-{index}.bmp" for index in range(len(paths))]
        for view in ("mirrored", "cropped")
    )
    for path, mirror, crop in zip(paths, mirrored, cropped, strict=True):
        image = open_upright(str(path))
        ImageOps.mirror(image).save(mirror)
        size = rng.uniform(*CROP_SIDES, 2) * image.size
        corner = rng.uniform(0, image.size - size)
        image.crop((*corner, *(corner + size))).save(crop)
    return [paths, mirrored, cropped]


def _get_ancestor_columns(
    name: str, tags: Sequence[TagSpec], column_by_name: dict[str, int]
) -> list[int]:
    """Return the column of the tag `name`, followed by the columns of its ancestors."""
    columns = [column_by_name[casefold_name(name)]]
    while parent := tags[columns[-1]].parent:
        columns.append(column_by_name[parent])
    return columns


def write_blank_images(output_directory: Path, count: int, seed: int) -> list[Path]:
    """Write images without content: flat colors, gradients and noise at several scales."""
    rng = np.random.default_rng(seed)
    paths = []
    for index in range(count):
        side = (1, 1, 2, 40, 160, 480)[index % 6]
        channels = 1 if index % 4 < 2 else 3
        low, high = ((0, 256), (0, 24), (0, 256), (232, 256), (96, 160))[index % 5]
        noise = rng.integers(low, high, (side, side, channels), np.uint8).repeat(3 // channels, 2)
        paths.append(output_directory / f"blank-{seed}-{index}.png")
        Image.fromarray(noise).resize((480, 480), Image.Resampling.BILINEAR).save(paths[-1])
    return paths
