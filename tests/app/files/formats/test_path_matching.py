import pytest

from app.files.formats.path_matching import match_moved_paths


def match_paths(old_text, new_text, is_same_photo=lambda old, new: None, **options):
    """Return the match of each space-separated path in `old_text`, or "-" if it has none."""
    old_paths, new_paths = old_text.split(), new_text.split()
    matches = match_moved_paths(
        old_paths,
        new_paths,
        lambda old_index, new_index: is_same_photo(old_paths[old_index], new_paths[new_index]),
        **options,
    ).matches
    return " ".join(
        new_paths[matches[index]] if index in matches else "-" for index in range(len(old_paths))
    )


@pytest.mark.parametrize(
    ("old_paths", "new_paths", "expected"),
    [
        # The parent directory disambiguates a repeated file name.
        ("/o/x/1 /o/y/1", "/n/y/1 /n/x/1", "/n/x/1 /n/y/1"),
        # The root is renamed, and case and Unicode normal form differ.
        ("D:\\Pics\\1 D:\\Pics\\Gene\u0300ve\\1", "/n/1 /n/genève/1", "/n/1 /n/genève/1"),
        ("/o/1 /o/2", "/n/2 /n/1", "/n/1 /n/2"),
        # A directory that was not copied does not match the photos of a sibling.
        ("/o/x/1 /o/x/2 /o/y/1", "/n/y/1 /n/z/2", "- - /n/y/1"),
        # A few common names are a coincidence.
        ("/o/1 /o/2 /o/3", "/n/1 /n/8 /n/9", "- - -"),
        # Two directories match equally well, on either side.
        ("/o/1 /o/2", "/a/1 /a/2 /b/1 /b/2", "- -"),
        ("/a/1 /b/1", "/n/1", "- -"),
        # Photos with one candidate resolve those with two.
        ("/o/1 /o/2 /o/3", "/a/1 /a/2 /a/3 /b/1", "/a/1 /a/2 /a/3"),
        # Two drives moved to two destinations.
        ("C:\\x\\1 E:\\y\\1", "/home/x/1 /mnt/y/1", "/home/x/1 /mnt/y/1"),
        ("/o/1", "", "-"),
    ],
)
def test_moved_paths_are_matched(old_paths, new_paths, expected):
    assert match_paths(old_paths, new_paths) == expected


def test_file_name_alone_is_insufficient_if_other_paths_matched_exactly():
    assert match_paths("/o/1", "/n/1", has_exact_matches=True) == "-"
    assert match_paths("/o/1", "/n/1", lambda old, new: True, has_exact_matches=True) == "/n/1"


def test_evidence_of_a_different_photo_overrides_the_path():
    assert (
        match_paths("/o/x/1 /o/x/2", "/n/x/1 /n/x/2", lambda old, new: old != "/o/x/1")
        == "- /n/x/2"
    )


def test_moves_keep_their_original_spelling():
    result = match_moved_paths(
        ["D:\\Pics\\x\\1"], ["/home/Me/x/1"], lambda old_index, new_index: None
    )
    assert result.moves == [("D:\\Pics", "/home/Me")]
