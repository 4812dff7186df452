from collections import Counter

import pytest

from engine.errors import TagwrightError
from engine.records import TagSpec
from engine.vocabulary import casefold_name, get_scored_tags, read_vocabulary
from trainer.data.label_file import read_label_file

VOCABULARY_TEXT = """# A comment
Animals ; heading ; scene
  Dog ; 1 ; one-of ; also: doggy, pooch
    Breeds ; heading
      Pug ; 3 ; object ; prompt: pug dog, small pug ; unless: Cat
  Cat
"""


def parse_text(tmp_path, text):
    (path := tmp_path / "vocabulary.txt").write_bytes(text.encode())
    return read_vocabulary(path)


def test_fields_are_parsed_and_inherited(tmp_path):
    entries = parse_text(tmp_path, VOCABULARY_TEXT)
    assert entries[3].path == ("Animals", "Dog", "Breeds", "Pug")
    assert entries[1].synonyms == ("doggy", "pooch")
    assert get_scored_tags(entries) == (
        TagSpec("dog", ("dog",), None, 1, "scene", one_of=True),
        TagSpec("pug", ("pug dog", "small pug"), "dog", 3, "object", unless="cat"),
        TagSpec("cat", ("cat",), None, None, "scene"),
    )


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + VOCABULARY_TEXT.replace("\n", "\r\n\r\n"),
        VOCABULARY_TEXT.replace("  ", "\t"),
        VOCABULARY_TEXT.replace("  ", "    "),
        VOCABULARY_TEXT.replace(" ; ", ";").replace("heading", "Heading;"),
    ],
)
def test_formatting_variants_parse_identically(tmp_path, variant):
    assert parse_text(tmp_path, variant) == parse_text(tmp_path, VOCABULARY_TEXT)


@pytest.mark.parametrize(
    ("line", "error_message"),
    [("DOG", "occurs twice"), ("A|B", "no '|'"), ("Cow ; 7", "'7' is none of"), ("; 1", "a name")],
)
def test_error_names_the_line(tmp_path, line, error_message):
    with pytest.raises(TagwrightError, match="line 7") as error:
        parse_text(tmp_path, VOCABULARY_TEXT + line)
    assert error_message in str(error.value)


def count_names():
    return Counter(
        casefold_name(name)
        for entry in read_vocabulary()
        for name in (entry.path[-1], *entry.synonyms)
    )


def test_built_in_vocabulary_is_large_and_unambiguous():
    tags = {tag.key: tag for tag in get_scored_tags(read_vocabulary())}
    assert len(tags) >= 1500
    assert max(count_names().values()) == 1
    assert all(tag.rarity >= tags[tag.parent].rarity for tag in tags.values() if tag.parent)
    assert tags["primate"].unless == "person"


def test_built_in_vocabulary_covers_coco_and_voc(shared_data):
    for name in ("coco", "voc"):
        assert set(
            map(casefold_name, read_label_file(shared_data / name / "train.csv").tags)
        ) <= set(count_names())
