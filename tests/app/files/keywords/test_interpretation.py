import unicodedata
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.catalog.tags.tree import casefold_path, normalize_name
from app.files.keywords import fields as names
from app.files.keywords.embedded_fields import read_embedded_fields
from app.files.keywords.field_update import build_fields
from app.files.keywords.fields import HIERARCHICAL, SUBJECT, TAGS_LIST, WINDOWS_KEYWORDS
from app.files.keywords.interpretation import Suggestion, interpret_carriers
from app.files.keywords.xmp_fields import read_xmp_fields, write_xmp_fields
from app.files.xmp.packet import XmpPacket


def interpret(fields, **other_carriers):
    fields = {name: list(values) for name, values in fields.items() if values}
    return interpret_carriers({"file": fields, **other_carriers})["file"]


def get_paths(fields, **other_carriers):
    return ["|".join(keyword) for keyword in interpret(fields, **other_carriers).get_keywords()]


def read_iptc(keywords, is_utf8=False):
    datasets = [(1, 90, b"\x1b%G")] * is_utf8 + [(2, 25, keyword) for keyword in keywords]
    block = b"".join(
        bytes([0x1C, record, number]) + len(value).to_bytes(2) + value
        for record, number, value in datasets
    )
    return read_embedded_fields(None, SimpleNamespace(iptc=block, exif={}))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {SUBJECT: ["Places", "paris", "2024"], HIERARCHICAL: ["Places|Paris"]},
            ["Places|Paris", "2024"],
        ),
        (
            {SUBJECT: ["AC/DC"], HIERARCHICAL: ["Bands|AC/DC"], TAGS_LIST: ["Bands/AC/DC"]},
            ["Bands|AC/DC"],
        ),
        (
            {SUBJECT: ["AC/DC"], TAGS_LIST: ["Bands/AC/DC", "People/Anna"]},
            ["Bands|AC/DC", "People|Anna"],
        ),
        ({SUBJECT: ["darktable", "cr2", "Folk"], HIERARCHICAL: ["darktable|format|cr2"]}, ["Folk"]),
        ({SUBJECT: ["darktable", "Animals|Dog", "|"]}, ["darktable", "Animals|Dog"]),
        ({SUBJECT: ["Dog", "dog", "é", unicodedata.normalize("NFD", "é")]}, ["Dog", "é"]),
        ({SUBJECT: ["问", "吻", "🐕", 'a, "b"', "c;d"]}, ["问", "吻", "🐕", 'a, "b"', "c;d"]),
        ({SUBJECT: ["AC/DC"]}, ["AC/DC"]),
        (dict.fromkeys((SUBJECT, WINDOWS_KEYWORDS, "xp", "iptc"), ("Kin/Ann",)), ["Kin|Ann"]),
        ({"xp": ["Kin/Ann", "Dog"]}, ["Kin|Ann", "Dog"]),
        ({SUBJECT: ["AC/DC"], WINDOWS_KEYWORDS: ["Bands/AC/DC"], "xp": ["AC/DC"]}, ["Bands|AC/DC"]),
        (dict.fromkeys((SUBJECT, TAGS_LIST, WINDOWS_KEYWORDS), ("AC/DC",)), ["AC/DC"]),
        ({names.CATALOG_SETS: ["A|B"], names.CATEGORIES: ["C|D"]}, ["A|B", "C|D"]),
        ({names.MWG_REGIONS: ["Ann"], SUBJECT: ["Ann", "People"]}, ["People|Ann"]),
        ({names.PERSON_IN_IMAGE: ["Ann"], names.MICROSOFT_REGIONS: ["ann"]}, ["People|Ann"]),
        ({names.MWG_REGIONS: ["Ann"], HIERARCHICAL: ["Kin|Ann"]}, ["Kin|Ann"]),
        ({names.MWG_REGIONS: ["Ann"], HIERARCHICAL: ["Ann"], SUBJECT: ["Ann"]}, ["People|Ann"]),
    ],
)
def test_fields_are_merged(fields, expected):
    assert get_paths(fields) == expected


@pytest.mark.parametrize(
    ("name", "iptc_copy"),
    [
        ("Výlet", "Výlet".encode()),
        ("Výlet", "VÃ½let".encode()),
        ("Győr", "Győr".encode("cp1250")),
        ("Győr", b"Gy?r"),
        ("Москва", "Москва".encode("koi8-r")),
        ("東京タワー", "東京タワー".encode("shift-jis")),
        ("x" * 70, b"x" * 64),
    ],
)
def test_undeclared_iptc_adds_only_new_ascii_keywords_to_xmp(name, iptc_copy):
    fields = read_iptc([iptc_copy, "Café".encode("cp1252"), b"Dog"])
    assert get_paths({SUBJECT: [name]} | fields) == [name, "Dog"]


@pytest.mark.parametrize("byte_count", [63, 64])
def test_declared_utf8_iptc_is_merged_except_for_truncated_copies(byte_count):
    name = "x" + "é" * 40
    fields = read_iptc([name.encode()[:byte_count], "Café".encode()], is_utf8=True)
    assert get_paths({SUBJECT: [name]} | fields) == [name, "Café"]


def test_undeclared_iptc_is_kept_if_the_photo_has_no_xmp_keywords():
    fields = read_iptc(["Výlet".encode(), "Café".encode("cp1252")])
    assert get_paths(fields, long={HIERARCHICAL: ["Pets|Dog"]}) == ["Výlet", "Café"]


def test_iptc_and_xp_keywords_are_split_at_semicolons():
    fields = {SUBJECT: ["a;b"], "iptc": ["one ; two"], "xp": ["two", "three", "a", "b"]}
    assert get_paths(fields) == ["a;b", "one", "two", "three"]


def test_flat_embedded_keyword_stands_for_a_sidecar_path():
    sidecar = {HIERARCHICAL: ["Places|Paris", "Dog"]}
    assert get_paths({SUBJECT: ["Paris", "Dog"]}, long=sidecar) == ["Places|Paris", "Dog"]


field_values = st.lists(st.text("aAb/|; é", max_size=6).filter(str.strip), max_size=4)
field_names = st.sampled_from([*names.WRITTEN_FIELDS, *names.NON_XMP_FIELDS, *names.PERSON_FIELDS])


@given(st.dictionaries(field_names, field_values, max_size=5))
def test_any_fields_give_distinct_paths_without_blank_levels(fields):
    keywords = interpret(fields).get_keywords()
    assert all(path and all(path) for path in keywords)
    assert len(set(map(casefold_path, keywords))) == len(keywords)


def update_fields(fields, keywords, suggestions=()):
    """Return the fields after a write and a read."""
    packet = XmpPacket()
    write_xmp_fields(packet, build_fields(fields, interpret(fields), keywords, suggestions))
    return read_xmp_fields(XmpPacket(packet.to_bytes()))


level_names = (
    st.text(
        st.sampled_from("<>&\"'/;,\\=问吻é🐕 aA]") | st.characters(exclude_characters="|"),
        max_size=8,
    )
    .map(normalize_name)
    .filter(bool)
)
paths = st.lists(
    st.lists(level_names, min_size=1, max_size=3).map(tuple),
    max_size=6,
    # digiKam's field cannot tell "a/b" from "a", "b".
    unique_by=lambda path: casefold_path(path).replace("|", "/"),
)


@given(paths, st.sampled_from([(), ("Auto root",)]), st.data())
def test_keywords_suggestions_and_removals_round_trip(keywords, root, data):
    roles = {
        path: data.draw(st.sampled_from(["kept", "removed", "suggested"])) for path in keywords
    }
    kept, removed, suggested = (
        [path for path in keywords if roles[path] == role]
        for role in ("kept", "removed", "suggested")
    )
    suggestions = [Suggestion(root, path, 0.75) for path in suggested]
    result = interpret(update_fields(update_fields({}, kept + removed), kept, suggestions))
    assert result.get_keywords() == kept
    assert list(result.suggestions.values()) == suggestions


def test_suggestion_stays_unconfirmed_after_its_ancestors_are_copied_to_subject():
    fields = update_fields({}, [("Holiday",)], [Suggestion(("Auto",), ("Animals", "Dog"), 0.9)])
    assert fields[TAGS_LIST] == ["Holiday", "Auto/Animals/Dog"]
    assert get_paths(fields | {SUBJECT: ["Auto", "Animals", "Dog", "Holiday"]}) == ["Holiday"]


def test_removing_a_keyword_removes_its_orphaned_ancestors():
    fields = {
        SUBJECT: ["People", "Ann", "Places", "Oslo", "Bergen", "darktable", "exported"],
        HIERARCHICAL: ["People|Ann", "Places|Oslo", "Places|Bergen", "darktable|exported"],
        names.CATEGORIES: ["People|Ann", "Places|Oslo"],
    }
    assert update_fields(fields, [("Places", "Oslo")]) == {
        SUBJECT: ["Places", "Oslo", "darktable", "exported"],
        HIERARCHICAL: ["Places|Oslo", "darktable|exported"],
        TAGS_LIST: ["Places/Oslo"],
        names.CATEGORIES: ["Places|Oslo"],
    }
