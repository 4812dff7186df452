"""Typed lists of tags, and the tag panel's counts."""

import random

import pytest

from app.gui.tags.tag_names import quote_tag_name, split_tag_names
from engine.errors import TagwrightError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Oma, Opa, Küche", ["Oma", "Opa", "Küche"]),
        (" Oma,,Opa , Oma, ", ["Oma", "Opa"]),
        ('"Smith, John", Oma', ["Smith, John", "Oma"]),
        ("„Smith, John“, “A, B”", ["Smith, John", "A, B"]),
        ('People|"Smith, John", Trips | Rome', ["People|Smith, John", "Trips|Rome"]),
        ('12" vinyl, 7" single', ['12" vinyl', '7" single']),
        ('"Weird Al" Yankovic', ['"Weird Al" Yankovic']),
        ("猫、犬，鳥", ["猫", "犬", "鳥"]),
    ],
)
def test_split_tag_names(text, expected):
    assert split_tag_names(text) == expected


def test_unclosed_quote_is_an_error():
    with pytest.raises(TagwrightError, match="quote before 'Smith, John' is not closed"):
        split_tag_names('Oma, "Smith, John')


def test_quoted_names_round_trip():
    rng = random.Random(0)
    for _ in range(500):
        names = ["".join(rng.choices('ab,"', k=rng.randint(1, 6))) for _ in range(3)]
        assert split_tag_names(", ".join(map(quote_tag_name, names))) == list(dict.fromkeys(names))


def test_commas_separate_tags_in_one_undo_step(driver):
    driver.select_photos("cat0", "cat1")
    driver.add_tag('Oma, "Smith, John", Opa')
    assert driver.get_tag_names("person") == ["Oma", "Opa", "Smith, John"]
    assert driver.status_text == "Added Oma, Smith, John, Opa to 2 photos"
    driver.select_photos("dog0")
    driver.press_keys("T")
    driver.type_text("Oma, smith")
    driver.press_keys("Tab")
    assert driver.tag_panel.line_edit.text() == 'Oma, "Smith, John"'
    driver.press_keys("Return", "Ctrl+Z")
    assert driver.get_tag_names("person") == []


def test_row_counts_and_buttons_include_child_tags(driver):
    driver.select_photos("car0")
    driver.add_tag("Dog|Rex")
    driver.select_photos("car1")
    driver.add_tag("Animals")
    expected_counts = {
        name: len(driver.search_photos(f"tag:{name}")) for name in ("Dog", "Animals")
    }
    driver.search_photos("")
    driver.press_keys("Ctrl+A")
    counts = {(row.name, row.source): row.photo_count for row in driver.tag_rows}
    assert counts["Dog", "person"] == 1 and counts["Animals", "person"] == 2
    for name, expected_count in expected_counts.items():
        assert counts[name, "person"] + counts[name, "model"] == expected_count
    driver.click_decision("Animals", "model", "confirm")
    assert len(driver.search_photos("confirmed:Animals")) == expected_counts["Animals"]
