import csv
import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.errors import TagwrightError
from trainer.data.csv_escaping import escape_formula, join_tags, split_tags, unescape_formula
from trainer.data.label_file import read_label_file


@pytest.fixture
def parse_labels(tmp_path):
    def parse_labels(content):
        file = tmp_path / "labels.csv"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_label_file(file)

    return parse_labels


@pytest.mark.parametrize(
    "content",
    [
        "path,tags\nin/a.jpg,dog;café\nb.jpg,\n",
        "\ufeffpath,tags\r\nin/a.jpg,dog;café\r\nb.jpg,\r\n",
        "path,tags\rin/a.jpg,dog;café\rb.jpg",
        'sep=;\npath;tags\nin/a.jpg;"dog;café"\nb.jpg;\n',
        "path;tags\nin/a.jpg;dog;café\nb.jpg\n",
        "path\ttags\nin/a.jpg\tdog;café\nb.jpg\t\n",
        " Tags , PATH \n dog ; café ;, in/a.jpg \n,b.jpg\n",
        '"My photos, 2024",,\n,,\n\npath,tags,\n,,\nin\\a.jpg,dog;café,\n\nb.jpg,,\n,,\n',
        "path,tags\nin/a.jpg,dog\nb.jpg,\npath,tags\n./in/a.jpg,café;DOG;cafe\u0301\n",
        "File name,tags,notes\nin/a.jpg,dog;café,nice\nb.jpg,,blurred\n",
        "path,dog,café\nin/a.jpg,1,x\nb.jpg,0,\n",
        "path;dog;café\nin/a.jpg;TRUE;Yes\nb.jpg;FALSE;no\n",
        "path;dog;café\nin/a.jpg;1,00;1.0\nb.jpg;0,00;0\n",
        'path,tags\nin/a.jpg,"dog;\ncafé\n"\nb.jpg,\n',
        "path,Tag 1,Tag 2\nin/a.jpg,dog,café\nb.jpg,,\n",
    ],
)
def test_csv_dialects_give_identical_labels(parse_labels, tmp_path, content):
    labels = parse_labels(content)
    assert labels.tags == ["dog", "café"]
    assert [row.path for row in labels.rows] == [tmp_path / "in/a.jpg", tmp_path / "b.jpg"]
    assert labels.to_matrix().tolist() == [[1, 1], [0, 0]]


def test_reads_unsure_and_group_columns(parse_labels):
    labels = parse_labels(
        "path,tags,unsure,group\na.jpg,dog,cat;dog,Trip\nb.jpg,cat,,trip\nc.jpg,,,\n"
    )
    assert labels.to_matrix().tolist() == [[1, -1], [0, 1], [0, 0]]
    assert [row.group for row in labels.rows] == ["trip", "trip", None]


def test_export_suggestions_are_not_labels(parse_labels):
    labels = parse_labels("path,tags,confirmed,rejected\n/a.jpg,dog;cat,dog,car\n/b.jpg,dog,,\n")
    assert labels.to_matrix().tolist() == [[1, -1, 0], [-1, -1, -1]]
    assert [row.suggested for row in labels.rows] == [("cat",), ("dog",)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        ("a.jpg,dog\n", "no header row"),
        ("path,tags\na.jpg,dog\n".encode("utf-16"), "UTF-8"),
        ("path,tags\na.jpg,dog\nb.jpg,café\n".encode("cp1252"), "line 3.*UTF-8"),
        ("path,tags\na.jpg,dog,cat\n", "line 2.*more cells"),
        ("path;tags;unsure\na.jpg;dog;cat;car\n", "line 2.*more cells"),
        ('title\npath,tags\na.jpg,"dog\nb.jpg,cat\n', "line 3.*quotes"),
        ('path,tags\na.jpg,"dog\ncat"\n', "line 2.*line break"),
        ("path,tags\n,dog\n", "line 2.*no path"),
        ("path,dog\na.jpg,-1\n", "line 2.*'dog' holds '-1'"),
        ("path,tags,rejected\na.jpg,dog,\na.jpg,,Dog\n", "line 3.*both positive and negative"),
        ("path,tag,score,assigned\na.jpg,dog,0.1,0\n", "scores, not labels"),
    ],
)
def test_rejects_ambiguous_file_with_reason(parse_labels, content, message):
    with pytest.raises(TagwrightError, match=message):
        parse_labels(content)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such file names")
def test_preserves_backslashes_and_non_utf8_paths(parse_labels, tmp_path):
    names = ["a\\b.jpg", os.fsdecode(b"\xff.jpg")]
    (tmp_path / names[0]).touch()
    labels = parse_labels(b"path,tags\na\\b.jpg,dog\n\xff.jpg,dog\n")
    assert [row.path.name for row in labels.rows] == names


def test_documented_escapes():
    assert split_tags(r"a\;b;AC\DC") == ["a;b", r"AC\DC"]
    assert join_tags(["a;b", r"AC\DC"]) == r"a\;b;AC\DC"
    assert escape_formula("=1+1") == "'=1+1"
    assert unescape_formula("'tis") == "'tis"


names = st.text("a问;,\\\"'=+-@ ", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None)
@given(st.lists(names, max_size=4, unique_by=lambda name: " ".join(name.split())))
def test_tags_round_trip(tmp_path_factory, tags):
    file = tmp_path_factory.getbasetemp() / "round-trip.csv"
    with file.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows([("path", "tags"), ("a.jpg", escape_formula(join_tags(tags)))])
    assert read_label_file(file).rows[0].positives == tuple(tags)
