import pytest

from app.directories import AppDirectories
from app.usecases.editing import decisions, vocabulary
from app.usecases.editing.history import undo_edit
from app.usecases.import_export import keyword_lists
from engine.errors import TagwrightError
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)

KEYWORD_LIST = "[People]\n\tSmith, Ann\n\t\t{Annie}\n\t\t{Mum}\n\t问\nPets\n\tdog\n\t\tRex\nBeach\n"


def test_rename_keeps_key_prompt_and_photos(catalog):
    tag_id, _ = vocabulary.add_tag(catalog.library, "Kayak", parent="Boats", synonyms=["canoe"])
    catalog.add_photo("a", {"Kayak": 0.9})
    before = catalog.tree[tag_id]
    vocabulary.rename_tag(catalog.library, "canoe", "Wasser|Kajak")
    after = catalog.tree.resolve_tag("Wasser|Kajak")
    assert (after.id, after.key, after.prompt) == (tag_id, before.key, "Kayak")
    assert (catalog.find_names("Wasser"), catalog.find_names("Boats")) == ("a", "")


@pytest.mark.parametrize(
    ("action", "arguments", "expected_message"),
    [
        (vocabulary.move_tag, ("Animals", "Poodle"), "inside itself"),
        (vocabulary.move_tag, ("Dog", "Dog"), "inside itself"),
        (vocabulary.rename_tag, ("Dog", "Dog|Hound"), "inside itself"),
        (vocabulary.rename_tag, ("Dog", "cat"), "Merge the two"),
        (vocabulary.rename_tag, ("Dog", " "), "empty name"),
        (vocabulary.merge_tags, (["Dog"], "Poodle"), "inside it"),
        (vocabulary.merge_tags, (["Cat", "Dog"], "pooch"), "the same tag"),
        (vocabulary.delete_tags, (["Dog", "Unicorn"],), "no tag 'Unicorn'"),
    ],
)
def test_invalid_change_is_rolled_back(catalog, action, arguments, expected_message):
    before = catalog.dump_state()
    with pytest.raises(TagwrightError, match=expected_message):
        action(catalog.library, *arguments)
    assert catalog.dump_state() == before


@pytest.mark.parametrize("threshold", [0.1, 80, float("nan")])
def test_threshold_outside_confidence_range_is_rejected(catalog, threshold):
    with pytest.raises(TagwrightError, match="threshold must be"):
        vocabulary.change_tag(catalog.library, "Dog", threshold=threshold)


def test_merge_moves_all_assignments_and_children(catalog):
    decided = catalog.add_photo("decided", keywords=["Hunde|Rex"])
    catalog.add_photo("keyworded", keywords=["Hunde|Young", "Animals|Dog|Young"])
    catalog.add_photo("suggested", {"Dog": 0.9})
    rejected = catalog.add_photo("rejected", {"Dog": 0.9})
    decisions.edit_tags(catalog.library, [decided], add=["Dog"], reject=["Hunde"])
    decisions.edit_tags(catalog.library, [rejected], reject=["Dog"])
    vocabulary.merge_tags(catalog.library, ["Dog"], "Hunde")
    tree, target = catalog.tree, catalog.tree.resolve_tag("Hunde")
    assert (
        catalog.find_names("Hunde") == catalog.find_names("pooch") == "decided keyworded suggested"
    )
    assert [tag.name for tag in tree.get_children(target.id)] == [
        "Labrador",
        "Poodle",
        "Rex",
        "Young",
    ]
    assert (tree.ids_by_key["dog"], target.suggestable) == (target.id, True)
    assert catalog.find_names("rejected:Hunde") == "rejected"


def test_child_merges_into_its_parent(catalog):
    catalog.add_photo("a", keywords=["Trips|Rome|Rome|Forum"])
    vocabulary.merge_tags(catalog.library, ["Trips|Rome"], "Trips")
    assert (catalog.get_tag_path("Forum"), catalog.find_names("Trips")) == ("Trips|Rome|Forum", "a")


def test_merge_into_ancestor_merges_same_name_descendants(catalog):
    catalog.add_photo("a", keywords=["A|B|C|B|C|D"])
    vocabulary.merge_tags(catalog.library, ["A|B|C"], "A")
    assert (catalog.get_tag_path("D"), catalog.find_names("A|B")) == ("A|B|C|D", "a")


def test_description_enables_suggestions(catalog):
    catalog.add_photo("a", keywords=["Rex"])
    vocabulary.change_tag(catalog.library, "Rex", description="a brown  terrier")
    rex = catalog.tree.resolve_tag("Rex")
    assert (rex.prompt, rex.suggestable) == ("a brown terrier", True)


def test_change_tag_applies_all_options_in_one_undo_step(catalog):
    before = catalog.dump_state()
    vocabulary.change_tag(
        catalog.library, "Dog", name="Hund", parent="Pets", synonyms=["Dog", "hund"]
    )
    assert (catalog.get_tag_path("dog"), catalog.tree.resolve_tag("dog").synonyms) == (
        "Pets|Hund",
        ("Dog",),
    )
    undo_edit(catalog.library)
    assert catalog.dump_state() == before


def get_user_defined_tags(catalog):
    tree = catalog.tree
    return {(tree.get_path(tag.id), tag.synonyms, tag.exported) for tag in tree if tag.user_defined}


@pytest.mark.parametrize(
    "text",
    [
        KEYWORD_LIST,
        "\ufeff" + KEYWORD_LIST.replace("\n", "\r\n\r\n"),
        KEYWORD_LIST.replace("\n", "\r"),
        KEYWORD_LIST.replace("\t", "    "),
        KEYWORD_LIST.replace("\t", " "),
        KEYWORD_LIST.replace("Smith, Ann", '"Smith, Ann"').replace("\n", "\t\t\n"),
    ],
    ids=["clean", "windows", "old mac", "spaces", "one space", "spreadsheet"],
)
def test_keyword_list_variants_import_identically(catalog, tmp_path, text):
    (path := tmp_path / "keywords.txt").write_bytes(text.encode())
    dog, before = catalog.get_tag_id("Dog"), catalog.dump_state()
    keyword_lists.import_keywords(catalog.library, path)
    assert get_user_defined_tags(catalog) == {
        ("People", (), False),
        ("People|Smith, Ann", ("Annie", "Mum"), True),
        ("People|问", (), True),
        ("Pets", (), True),
        ("Pets|dog", (), True),
        ("Pets|dog|Rex", (), True),
        ("Beach", ("seaside",), True),
    }
    assert catalog.get_tag_id("Animals|Dog") == dog
    assert not catalog.tree.resolve_tag("Rex").suggestable
    assert not keyword_lists.import_keywords(catalog.library, path)
    undo_edit(catalog.library)
    assert catalog.dump_state() == before


def test_keyword_list_round_trips(catalog, tmp_path, tmp_path_factory):
    (path := tmp_path / "keywords.txt").write_text(KEYWORD_LIST, encoding="utf-8")
    keyword_lists.import_keywords(catalog.library, path)
    catalog.add_photo("a", keywords=["[draft]", "{x}", '"a, b"', "Pets|[old]"])
    assert (
        keyword_lists.export_keywords(catalog.library, path, user_defined_only=True, force=True)
        == 11
    )
    assert "[People]\n\tSmith, Ann\n\t\t{Annie}\n" in path.read_text(encoding="utf-8")
    for other in open_catalog_fixture(AppDirectories.from_home(tmp_path_factory.mktemp("other"))):
        keyword_lists.import_keywords(other.library, path)
        assert get_user_defined_tags(other) == get_user_defined_tags(catalog)


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"{orphan}\n", "line 1"),
        (b"Fine\n\tA|B\n", "line 2"),
        (b"path\ttags\n", "line 1"),
        ("Café".encode("cp1252"), "UTF-8"),
        ("Dog".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_invalid_keyword_list_imports_nothing(catalog, tmp_path, data, expected_message):
    (path := tmp_path / "keywords.txt").write_bytes(data)
    with pytest.raises(TagwrightError, match=expected_message):
        keyword_lists.import_keywords(catalog.library, path)
    assert get_user_defined_tags(catalog) == set()


@pytest.mark.parametrize("name", ["catalog.sqlite", "vocabulary.txt", "a.jpg", "a.txt"])
def test_keyword_export_refuses_to_overwrite_protected_files(catalog, home, name):
    (home / "a.jpg").write_bytes(b"pixels")
    (home / "a.txt").write_bytes(b"a caption")
    before = (home / name).read_bytes()
    with pytest.raises(TagwrightError):
        keyword_lists.export_keywords(catalog.library, home / name)
    assert (home / name).read_bytes() == before


@pytest.mark.parametrize(("source", "target"), [("Puppy", "Dog"), ("Dog", "Puppy")])
def test_merge_prefers_a_keyword_to_a_negative_on_the_other_tag(catalog, source, target):
    single, pair = catalog.add_photo("single", keywords=["Dog"]), catalog.add_photo("pair")
    catalog.add_photo("pair.nef", keywords=["Dog"], primary_id=pair)
    both, neither = catalog.add_photo("both", keywords=["Dog"]), catalog.add_photo("neither")
    decisions.edit_tags(catalog.library, [single, pair, both, neither], reject=["Puppy"])
    decisions.edit_tags(catalog.library, [both], reject=["Dog"])
    vocabulary.merge_tags(catalog.library, [source], target)
    assert (catalog.find_names(target), catalog.find_names(f"rejected:{target}")) == (
        "pair single",
        "both neither",
    )
