"""Reads labeled datasets: a label file, or COCO and PASCAL VOC in their distributed layouts."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from lxml import etree

from engine.errors import TagwrightError
from trainer.data.label_file import MAX_FILE_BYTES, LabelFile, LabelRow, read_label_file

# VOC concatenates these words, which neither the text tower nor GloVe would recognize.
_VOC_CLASS_NAMES = {
    "diningtable": "dining table",
    "pottedplant": "potted plant",
    "tvmonitor": "tv monitor",
}


def read_dataset(source: Path, voc_split: str = "trainval") -> LabelFile:
    """Read a CSV file, a COCO JSON file, a VOC year directory, or a list in its ImageSets/Main.

    For a directory, `voc_split` names the image list.
    """
    source = source.absolute()
    if source.is_dir():
        label_file = read_voc(_find_voc_image_list(source, voc_split))
    elif source.suffix.lower() == ".json":
        label_file = read_coco(source)
    elif source.parent.parent.name == "ImageSets":
        label_file = read_voc(source)
    else:
        label_file = read_label_file(source)
    if not label_file.rows or not label_file.tags:
        raise TagwrightError(f"{source} lists no {'tags' if label_file.rows else 'photos'}.")
    return label_file


def read_coco(file: Path) -> LabelFile:
    """Read all images, including unannotated ones. `instances_val2014.json` uses `../val2014`."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise TagwrightError(f"{file} is over {MAX_FILE_BYTES >> 30} GB. Split it into parts.")
        # Segmentation polygons are most of the file, so they are dropped during parsing.
        document = json.loads(file.read_bytes(), object_hook=_drop_segmentation)
        if _is_tagwright_export(document):
            return _parse_coco_export(document, file.parent)
        names = {category["id"]: category["name"].strip() for category in document["categories"]}
        tags: dict[object, dict[str, None]] = defaultdict(dict)
        for annotation in document["annotations"]:
            tags[annotation["image_id"]][names[annotation["category_id"]]] = None
        files = {image["id"]: image["file_name"] for image in document["images"]}
        directory = _find_coco_image_directory(file, list(files.values())[:20])
        rows = [
            LabelRow(directory / name, name, positives=tuple(tags[image_id]))
            for image_id, name in files.items()
        ]
    except OSError as error:
        raise TagwrightError(f"Cannot read {file}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise TagwrightError(
            f"{file} is not a COCO annotation file ({reason}). "
            "It needs 'images', 'annotations' and 'categories'."
        ) from error
    return LabelFile(rows, list(dict.fromkeys(names.values())))


def _is_tagwright_export(document: dict[str, Any]) -> bool:
    """Test the annotations too, because a program that filters the file may rewrite `info`."""
    return "Tagwright" in str(document.get("info")) or any(
        annotation.get("source") == "model" and "score" in annotation
        for annotation in document["annotations"]
    )


def _parse_coco_export(document: dict[str, Any], directory: Path) -> LabelFile:
    """Read an export as its CSV form is read: a suggestion or an absent tag is no label."""
    paths = {}
    for category in document["categories"]:
        name, parent = category["name"], category.get("supercategory")
        paths[category["id"]] = f"{parent}|{name}" if parent and "|" not in name else name
    confirmed: dict[object, list[str]] = defaultdict(list)
    suggested: dict[object, list[str]] = defaultdict(list)
    for annotation in document["annotations"]:
        names_by_image = suggested if annotation.get("source") == "model" else confirmed
        names_by_image[annotation["image_id"]].append(paths[annotation["category_id"]])
    rows = [
        LabelRow(
            directory / image["file_name"],
            image["file_name"],
            positives=tuple(confirmed[image["id"]]),
            negatives=tuple(paths[id_] for id_ in image.get("neg_category_ids", ())),
            suggested=tuple(suggested[image["id"]]),
            from_review=tuple(paths[id_] for id_ in image.get("review_category_ids", ())),
        )
        for image in document["images"]
    ]
    return LabelFile(rows, list(dict.fromkeys(paths.values())), fully_labeled=False)


def read_voc(image_list: Path) -> LabelFile:
    """Read a VOC split. A class with only "difficult" objects is unsure, as in VOC's evaluation."""
    root = image_list.parents[2]
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    rows = []
    file = image_list
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
        for stem in dict.fromkeys(line.split()[0] for line in lines if line.strip()):
            file = root / "Annotations" / f"{stem}.xml"
            regular, difficult = set[str](), set[str]()
            for element in etree.fromstring(file.read_bytes(), parser).iterfind("object"):
                if name := element.findtext("name", "").strip():
                    is_difficult = element.findtext("difficult", "").strip() == "1"
                    (difficult if is_difficult else regular).add(_VOC_CLASS_NAMES.get(name, name))
            raw_path = f"JPEGImages/{stem}.jpg"
            positives, unsure = tuple(sorted(regular)), tuple(sorted(difficult - regular))
            rows.append(LabelRow(root / raw_path, raw_path, positives=positives, unsure=unsure))
    except OSError as error:
        raise TagwrightError(f"Cannot read {file}: {error.strerror}.") from error
    except (UnicodeDecodeError, etree.XMLSyntaxError) as error:
        raise TagwrightError(f"{file} is damaged ({error}). Unpack VOC again.") from error
    return LabelFile(rows, sorted({tag for row in rows for tag in row.positives + row.unsure}))


def _drop_segmentation(fields: dict[str, object]) -> dict[str, object]:
    fields.pop("segmentation", None)
    return fields


def _find_coco_image_directory(file: Path, names: list[str]) -> Path:
    split = file.stem.rpartition("_")[2]
    candidates = [
        base / subdirectory
        for base in (file.parent.parent, file.parent)
        for subdirectory in (split, f"images/{split}", "images")
    ]
    for directory in (file.parent, *candidates):
        if any((directory / name).is_file() for name in names):
            return directory
    return candidates[0]


def _find_voc_image_list(directory: Path, split: str) -> Path:
    name = f"ImageSets/Main/{split}.txt"
    matches = [
        file for prefix in ("", "*/", "*/*/") for file in sorted(directory.glob(prefix + name))
    ]
    if not matches:
        raise TagwrightError(
            f"{directory} is a folder, but not one of PASCAL VOC: it has no {name}. "
            "Give a label file, or one of the lists in ImageSets/Main."
        )
    if len(matches) > 1:
        years = " or ".join(str(file.parents[2]) for file in matches)
        raise TagwrightError(f"{directory} holds several years of VOC. Give {years}.")
    return matches[0]
