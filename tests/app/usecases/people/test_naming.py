import random

import pytest
from sqlalchemy import select

from app.catalog import schema
from app.catalog.assignments.decisions import count_decisions_since
from app.catalog.assignments.suggestions import ScoringVersion, store_suggestions
from app.catalog.database.backups import create_backup, list_backups
from app.catalog.faces.labeling import clear_labels, update_labels
from app.catalog.faces.records import FaceRef
from app.usecases.editing.decisions import confirm_tags, edit_tags
from app.usecases.editing.history import redo_edit, undo_edit
from app.usecases.editing.removal import remove_photos
from app.usecases.editing.vocabulary import delete_tags
from app.usecases.maintenance.settings import change_settings, get_settings
from app.usecases.people import listing
from app.usecases.people.face_data import delete_face_data
from app.usecases.people.naming import (
    clear_faces,
    ignore_faces,
    merge_people,
    name_faces,
    reject_faces,
)
from app.usecases.training.examples import get_excluded_tag_ids
from engine.errors import TagwrightError
from engine.faces import calibration
from engine.faces.boxes import Box
from tests.fixtures.faces import get_box, get_refs


@pytest.fixture
def library(catalog):
    return catalog.library


def test_named_face_is_a_decision_and_matches_are_suggestions(catalog, library, add_photos):
    a, b, c, d = add_photos(a="ann", b="ann", c="bob ann", d="bob")
    changes = name_faces(library, get_refs(a), "Ann")
    assert changes.photo_ids == {a, b, c}
    assert changes.messages == ("Created the new tag 'People|Ann'.",)
    assert [catalog.get_tag_sources(id_) for id_ in (a, c, d)] == [
        {"Ann": "user"},
        {"Ann": "model"},
        {},
    ]
    assert catalog.find_names("Ann") == "a b c"
    (person,) = listing.list_people(library)
    assert person[1:] == ("Ann", "People|Ann", 1, 2, 0, FaceRef(a, get_box(0)))


def test_undo_and_redo_take_the_matches_along(catalog, library, faces, add_photos):
    a, b = add_photos(a="ann", b="ann")
    before = catalog.dump_state()
    name_faces(library, get_refs(a), "Ann")
    undo_edit(library)
    assert catalog.dump_state() == before
    assert faces.get_labels(a) == faces.get_labels(b) == ["-"]
    assert b in redo_edit(library).photo_ids
    assert (faces.get_labels(a), faces.get_labels(b)) == (["USER Ann"], ["MODEL Ann"])


def test_person_has_one_face_in_a_photo(library, faces, add_photos):
    a, two_faces = add_photos(a="ann", two_faces="ann ann")
    name_faces(library, get_refs(a), "Ann")
    assert sorted(faces.get_labels(two_faces)) == ["-", "MODEL Ann"]
    changes = name_faces(library, get_refs(two_faces) + get_refs(two_faces, index=1), "Ann")
    assert changes.messages[0].startswith("Skipped 1 face")
    name_faces(library, get_refs(two_faces, index=1), "Ann")
    assert faces.get_labels(two_faces) == ["-", "USER Ann"]


def test_rejection_removes_the_other_faces_of_a_lookalike(catalog, library, add_photos):
    a, _, x, _ = add_photos(
        a="kin+kin2+kin3+ann", b="kin+kin2+kin3+ann", x="kin+kin2+kin3+eve", y="kin+kin2+kin3+eve"
    )
    name_faces(library, get_refs(a), "Ann")
    assert catalog.find_names("Ann") == "a b x y"
    reject_faces(library, get_refs(x), catalog.get_tag_id("Ann"))
    assert catalog.find_names("Ann") == "a b"
    clear_faces(library, get_refs(x))
    assert catalog.find_names("Ann") == "a b x y"


def test_lookalike_in_the_same_photos_is_not_suggested(catalog, library, add_photos):
    ann, eve = "kin+kin2+kin3+ann", "kin+kin2+kin3+eve"
    a, *_ = add_photos(a=ann, b=ann, x=eve, y=eve)
    name_faces(library, get_refs(a), "Ann")
    assert catalog.find_names("Ann") == "a b x y"
    add_photos(p=f"{ann} {eve}", q=f"{eve} {ann}", r=f"{ann} {eve}")
    assert catalog.find_names("Ann") == "a b p q r"


def test_face_between_two_people_gets_no_suggestion(catalog, library, faces, add_photos):
    a, b, between = add_photos(a="ann", b="bob", between="ann+bob")
    name_faces(library, get_refs(a), "Ann")
    assert faces.get_labels(between) == ["MODEL Ann"]
    name_faces(library, get_refs(b), "Bob")
    assert catalog.get_tag_sources(between) == {}


def test_unclear_face_is_matched_but_is_no_reference(library, faces, add_photos):
    blurred, other, clear = add_photos(blurred="ann?", other="ann?", clear="ann")
    assert "larger, sharper" in name_faces(library, get_refs(blurred), "Ann").messages[-1]
    assert faces.get_labels(other) == faces.get_labels(clear) == ["-"]
    name_faces(library, get_refs(clear), "Ann")
    assert faces.get_labels(other) == ["MODEL Ann"]


def test_decisions_on_the_tag_reach_the_faces(catalog, library, faces, add_photos):
    a, b = add_photos(a="ann", b="bob ann")
    name_faces(library, get_refs(a), "Ann")
    confirm_tags(library, [b])
    assert faces.get_labels(b) == ["-", "KEYWORD Ann"]
    edit_tags(library, [a], reject=["Ann"])
    assert faces.get_labels(a) == ["-"]


def test_renaming_a_face_moves_the_tag_and_merging_restores_it(catalog, library, faces, add_photos):
    a, b, c = add_photos(a="ann", b="ann", c="ann")
    name_faces(library, get_refs(a, b), "Ann")
    name_faces(library, get_refs(b), "Annie")
    assert catalog.get_tag_sources(b) == {"Annie": "user"}
    merge_people(library, catalog.get_tag_id("Annie"), "Ann")
    assert [faces.get_labels(id_) for id_ in (b, c)] == [["USER Ann"], ["MODEL Ann"]]
    undo_edit(library)
    assert faces.get_labels(b) == ["USER Annie"]
    delete_tags(library, ["Annie"])
    assert faces.get_labels(b) == ["MODEL Ann"]


def test_name_never_means_a_built_in_tag(catalog, library, add_photos):
    a, b = add_photos(a="ann", b="bob")
    name_faces(library, get_refs(a), "Park")
    assert [person.path for person in listing.list_people(library)] == ["People|Park"]
    with pytest.raises(TagwrightError, match="is a built-in tag, not a person"):
        name_faces(library, get_refs(b), "Animals|Dog")


def test_keyword_picks_out_the_shared_face(catalog, faces, add_photos):
    a, b, *_ = add_photos(["People|Ann"], a="x ann", b="ann y", c="z ann", d="")
    (other,) = add_photos(other="ann")
    assert [faces.get_labels(id_) for id_ in (a, b, other)] == [
        ["-", "KEYWORD Ann"],
        ["KEYWORD Ann", "-"],
        ["MODEL Ann"],
    ]


@pytest.mark.parametrize(
    "identities", [{"a": "ann bob", "b": "bob ann", "c": "ann bob"}, {"a": "x", "b": "y", "c": "z"}]
)
def test_ambiguous_keyword_picks_no_face(library, add_photos, identities):
    add_photos(["People|Family"], **identities)
    assert listing.list_people(library) == []


def test_groups_are_largest_first_and_omit_named_and_hidden_faces(library, add_photos):
    a, b, c, d, e, f = add_photos(a="bob", b="ann", c="ann bob", d="ann", e="eve", f="ann?")

    def get_groups():
        return [[face.photo_id for face in group] for group in listing.get_unnamed_groups(library)]

    assert get_groups() == [[b, c, d], [a, c], [e], [f]]
    name_faces(library, get_refs(b), "Ann")
    ignore_faces(library, get_refs(e))
    assert get_groups() == [[a, c]]
    assert [face.photo_id for face in listing.get_ignored_faces(library)] == [e]


def test_drawn_face_is_kept_and_one_over_a_detection_is_that_face(library, faces, add_photos):
    (a,) = add_photos(a="ann")
    drawn = FaceRef(a, Box(0.7, 0.7, 0.8, 0.8).pack())
    name_faces(library, [drawn], "Bob")
    name_faces(library, [FaceRef(a, Box(0.02, 0.15, 0.26, 0.55).pack())], "Ann")
    assert faces.get_labels(a) == ["USER Ann", "USER Bob"]
    bob = next(person for person in listing.list_people(library) if person.name == "Bob")
    assert (bob.named_count, bob.portrait) == (1, drawn)
    assert [face.ref for face in listing.get_person_faces(library, bob.tag_id)] == [drawn]
    ignore_faces(library, [drawn])
    assert faces.get_labels(a) == ["USER Ann"]


def test_names_survive_another_embedder(library, faces, add_photos):
    a, b = add_photos(a="ann bob", b="bob")
    name_faces(library, get_refs(a, index=1), "Bob")
    faces.store_faces({a: "new1 new2", b: "new2"}, version="other")
    assert (faces.get_labels(a), faces.get_labels(b)) == (["-", "USER Bob"], ["MODEL Bob"])


def test_whole_photo_models_leave_people_alone(catalog, library, add_photos):
    a, b, c = add_photos(a="ann", b="ann", c="bob")
    name_faces(library, get_refs(a), "Ann")
    tag = catalog.tree.resolve_tag("Ann")
    with library.catalog.write() as connection:
        connection.exec_driver_sql("UPDATE tags SET suggestable = 1")
        scores = {b: ("b".ljust(32, "0"), {"dog": 0.9}), c: ("c".ljust(32, "0"), {tag.key: 0.9})}
        store_suggestions(connection, ScoringVersion("m", "t"), scores)
        assert get_excluded_tag_ids(connection, catalog.tree) == {tag.id, tag.parent_id}
        assert count_decisions_since(connection, 0) == 0
    assert catalog.get_tag_sources(b) == {"Ann": "model", "Dog": "model"}
    assert catalog.get_tag_sources(c) == {}


def test_turning_faces_off_removes_only_the_suggestions(catalog, library, add_photos):
    a, _ = add_photos(a="ann", b="ann")
    name_faces(library, get_refs(a), "Ann")
    change_settings(library, faces=False)
    assert catalog.find_names("Ann") == "a"
    with pytest.raises(TagwrightError, match="settings --faces"):
        name_faces(library, get_refs(a), "Ann")
    change_settings(library, faces=True)
    assert catalog.find_names("Ann") == "a b"


def test_deleting_face_data_erases_it_from_disk_and_keeps_the_tags(catalog, library, add_photos):
    a, _, removed = add_photos(a="ann", b="ann", removed="ann")
    name_faces(library, get_refs(a, removed), "Ann")
    with library.catalog.read() as connection:
        traces = [*connection.scalars(select(schema.faces.c.embedding)), str(get_box(0)).encode()]
    remove_photos(library, [removed])
    create_backup(library.catalog.path, library.directories.backups, "manual")

    def count_traces():
        paths = (path for path in library.directories.data.rglob("*") if path.is_file())
        return sum(trace in path.read_bytes() for path in paths for trace in traces)

    assert count_traces() >= 6
    delete_face_data(library)
    assert count_traces() == 0
    assert list_backups(library.directories.backups)
    assert not get_settings(library).faces
    assert catalog.find_names("Ann") == "a"
    undo_edit(library)
    assert catalog.find_names("Ann") == "a removed"


@pytest.mark.parametrize("seed", range(3))
def test_incremental_labels_equal_those_from_scratch(
    catalog, library, add_photos, monkeypatch, seed
):
    monkeypatch.setattr("engine.faces.matching.calibrate", lambda *_: calibration.DEFAULT_PRIOR)
    rng = random.Random(seed)
    identities = ["ann+kin+kin2", "bob+kin+kin2", "eve+kin", "joe", "joe?", "ann+joe"]
    photo_ids = add_photos(**{f"p{n}": " ".join(rng.sample(identities, 2)) for n in range(16)})

    def read_labels(connection):
        tables = schema.face_labels, schema.suggestions
        return [sorted(connection.execute(select(table))) for table in tables]

    suggestion_counts = []
    for _ in range(25):
        refs = get_refs(rng.choice(photo_ids), index=rng.randrange(2))
        people = listing.list_people(library)
        match rng.randrange(7) if people else 0:
            case 0 | 1:
                name_faces(library, refs, rng.choice("ABC"))
            case 2:
                reject_faces(library, refs, rng.choice(people).tag_id)
            case 3:
                rng.choice([ignore_faces, clear_faces])(library, refs)
            case 4:
                undo_edit(library)
            case _:
                decision = {rng.choice(["add", "reject"]): [rng.choice(people).tag_id]}
                edit_tags(library, [refs[0].photo_id], **decision)
        with library.catalog.write() as connection:
            incremental = read_labels(connection)
            clear_labels(connection)
            update_labels(connection)
            assert read_labels(connection) == incremental
        suggestion_counts.append(len(incremental[1]))
    assert max(suggestion_counts) > 0
