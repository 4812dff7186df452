import json

import pytest

from engine.errors import TagwrightError
from trainer.data.dataset_readers import read_dataset


def write_file(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def test_reads_coco_layout(tmp_path):
    photo = write_file(tmp_path / "val2014/one.jpg")
    document = {
        "images": [{"id": 7, "file_name": "one.jpg"}, {"id": 9, "file_name": "empty.jpg"}],
        "annotations": [{"image_id": 7, "category_id": 18, "segmentation": [[1, 2]]}] * 2,
        "categories": [{"id": 1, "name": "person"}, {"id": 18, "name": "dog"}],
    }
    file = write_file(tmp_path / "annotations/instances_val2014.json", json.dumps(document))
    labels = read_dataset(file)
    assert labels.rows[0].path == photo
    assert labels.tags == ["person", "dog"]
    assert labels.to_matrix().tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"categories": [1]}'])
def test_rejects_non_coco_json(tmp_path, text):
    with pytest.raises(TagwrightError, match="not a COCO annotation file"):
        read_dataset(write_file(tmp_path / "other.json", text))


def test_reads_voc_layout(tmp_path):
    year_directory = tmp_path / "VOCdevkit/VOC2007"
    object_template = (
        "<object><name>{}</name><difficult>{}</difficult><part><name>a</name></part></object>"
    )
    objects_by_stem = {
        "1": [("person", 0), ("person", 1), ("tvmonitor", 1)],
        "2": [("tvmonitor", 0)],
    }
    for stem, objects in objects_by_stem.items():
        body = "".join(object_template.format(*fields) for fields in objects)
        write_file(year_directory / f"Annotations/{stem}.xml", f"<annotation>{body}</annotation>")
    write_file(year_directory / "ImageSets/Main/trainval.txt", "1\n2\n")
    test_list = write_file(year_directory / "ImageSets/Main/test.txt", "2\n")

    labels = read_dataset(tmp_path)
    assert labels.tags == ["person", "tv monitor"]
    assert labels.to_matrix().tolist() == [[1, -1], [0, 1]]
    assert read_dataset(year_directory, "test") == read_dataset(test_list)
    assert [row.path for row in read_dataset(test_list).rows] == [
        year_directory / "JPEGImages/2.jpg"
    ]


def test_rejects_non_voc_directory(tmp_path):
    with pytest.raises(TagwrightError, match="not one of PASCAL VOC"):
        read_dataset(tmp_path)
