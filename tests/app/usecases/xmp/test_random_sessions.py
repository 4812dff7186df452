"""Random edits, undos, writes, moves and outside changes, against a model of the merge rules."""

import copy
import itertools
import random
from dataclasses import dataclass, field

import pytest
from PIL import Image

from app.files.keywords.fields import (
    CATALOG_SETS,
    HIERARCHICAL,
    SUBJECT,
    TAGS_LIST,
    WINDOWS_KEYWORDS,
)
from app.files.xmp.packet import XmpPacket
from app.usecases.editing.decisions import edit_tags
from app.usecases.editing.history import redo_edit, undo_edit
from app.usecases.editing.vocabulary import delete_tags, merge_tags, rename_tag
from app.usecases.xmp.sync import get_unwritten_photo_ids
from tests.fixtures.images import save_image

SEPARATORS = {
    SUBJECT: None,
    HIERARCHICAL: "|",
    TAGS_LIST: "/",
    WINDOWS_KEYWORDS: "/",
    CATALOG_SETS: "|",
}
INITIAL_PATHS = [
    ("Kin", "Ada"),
    ("Kin", "Bo"),
    ("Trips", "Peru", "Cusco"),
    ("Trips", "Oslo"),
    ("Keeper",),
    ("Zoë",),
]
MIN_TAG_COUNT = 3
STEP_COUNT = 60


@dataclass
class Photo:
    name: str
    seed: int
    #: The tags that other programs have given the photo, as indexes into `Edits.paths`.
    file_tags: set = field(default_factory=set)
    #: The names that Tagwright has written, and no other program has removed since.
    written_names: set = field(default_factory=set)


@dataclass
class Edits:
    """Everything that an undo reverts. `decisions` is keyed by (photo seed, tag)."""

    paths: list
    decisions: dict = field(default_factory=dict)
    #: The target of each merged tag, and None for each deleted one.
    successors: dict = field(default_factory=dict)

    def get_existing_tags(self):
        return [tag for tag in range(len(self.paths)) if tag not in self.successors]

    def resolve_tag(self, tag):
        return self.resolve_tag(self.successors[tag]) if tag in self.successors else tag


class Session:
    def __init__(self, workspace, seed):
        self.workspace, self.library, self.random = (
            workspace,
            workspace.library,
            random.Random(seed),
        )
        self.photos = [Photo(f"{index}.jpg", index) for index in range(3)]
        self.edits, self.undo_stack, self.redo_stack = Edits(list(INITIAL_PATHS)), [], []
        self.tags_by_name = {path[-1]: tag for tag, path in enumerate(INITIAL_PATHS)}
        # Other programs do not edit these: after an undo, a keyword could mean either of two tags.
        self.merged_tags = set()
        self.counter = itertools.count(10)
        for photo in self.photos:
            save_image(workspace / photo.name, photo.seed)
        workspace.scan_paths()
        names = list(map("|".join, INITIAL_PATHS))
        workspace.edit_tags("0.jpg", *names)
        workspace.edit_tags("0.jpg", clear=names)

    def get_expected_tags(self, photo):
        file_tags = set(map(self.edits.resolve_tag, photo.file_tags))
        return {
            tag
            for tag in self.edits.get_existing_tags()
            if self.edits.decisions.get((photo.seed, tag), tag in file_tags)
        }

    def get_sidecar(self, photo):
        return self.workspace / f"{photo.name}.xmp"

    def read_packet(self, photo, is_embedded):
        if is_embedded:
            with Image.open(self.workspace / photo.name) as image:
                return XmpPacket(image.info["xmp"]) if "xmp" in image.info else XmpPacket()
        sidecar = self.get_sidecar(photo)
        return XmpPacket.from_file(sidecar) if sidecar.exists() else XmpPacket()

    def format_value(self, tag, field_name):
        path, separator = self.edits.paths[tag], SEPARATORS[field_name]
        return separator.join(path) if separator else path[-1]

    def choose_tag(self):
        return self.random.choice(self.edits.get_existing_tags())

    def get_tag_path(self, tag):
        return "|".join(self.edits.paths[tag])

    def begin_edit(self):
        self.undo_stack.append(copy.deepcopy(self.edits))
        self.redo_stack.clear()

    def change_decision(self):
        photo, tag = self.random.choice(self.photos), self.choose_tag()
        current = self.edits.decisions.get((photo.seed, tag))
        decision = self.random.choice([item for item in (True, False, None) if item is not current])
        self.begin_edit()
        self.edits.decisions[photo.seed, tag] = decision
        if decision is None:
            del self.edits.decisions[photo.seed, tag]
        option = {True: "add", False: "reject", None: "clear"}[decision]
        photo_ids = [self.workspace.get_photo_id(photo.name)]
        edit_tags(self.library, photo_ids, **{option: [self.get_tag_path(tag)]})

    def rename_tag(self):
        tag, name = self.choose_tag(), f"Name {next(self.counter)}"
        self.begin_edit()
        rename_tag(self.library, self.get_tag_path(tag), name)
        self.edits.paths[tag], self.tags_by_name[name] = (*self.edits.paths[tag][:-1], name), tag

    def merge_tags(self):
        if len(tags := self.edits.get_existing_tags()) <= MIN_TAG_COUNT:
            return
        source, target = self.random.sample(tags, 2)
        self.begin_edit()
        merge_tags(self.library, [self.get_tag_path(source)], self.get_tag_path(target))
        for photo in self.photos:
            # A positive decision or a file keyword outweighs a rejection of the other tag.
            has_tag = bool(self.get_expected_tags(photo) & {source, target})
            keys = (photo.seed, source), (photo.seed, target)
            decisions = [self.edits.decisions.pop(key, None) for key in keys]
            if True in decisions or (False in decisions and not has_tag):
                self.edits.decisions[photo.seed, target] = has_tag
        self.edits.successors[source] = target
        self.merged_tags |= {source, target}

    def delete_tag(self):
        if len(self.edits.get_existing_tags()) > MIN_TAG_COUNT:
            tag = self.choose_tag()
            self.begin_edit()
            delete_tags(self.library, [self.get_tag_path(tag)])
            self.edits.successors[tag] = None

    def undo_edit(self):
        if self.undo_stack:
            undo_edit(self.library)
            self.redo_stack.append(self.edits)
            self.edits = self.undo_stack.pop()

    def redo_edit(self):
        if self.redo_stack:
            redo_edit(self.library)
            self.undo_stack.append(self.edits)
            self.edits = self.redo_stack.pop()

    def edit_field_externally(self):
        """Toggle one tag in one field of the photo or of its sidecar."""
        photo, is_embedded = self.random.choice(self.photos), self.random.random() < 0.3
        packet, field_name = self.read_packet(photo, is_embedded), self.random.choice([*SEPARATORS])
        values, tag = packet.get_values(field_name), self.random.randrange(len(INITIAL_PATHS))
        if tag in self.merged_tags:
            return
        names = [value.replace("/", "|").rpartition("|")[2] for value in values]
        if tag in (tags := [self.tags_by_name[name] for name in names]):
            values = [value for value, other in zip(values, tags, strict=True) if other != tag]
            photo.file_tags.discard(tag)
            photo.written_names.difference_update(n for n in names if self.tags_by_name[n] == tag)
        elif not values and not is_embedded and self.edits.paths[tag][-1] in photo.written_names:
            return  # This may be a copy of Tagwright's write, which test_merge.py covers.
        else:
            values.append(self.format_value(tag, field_name))
            photo.file_tags.add(tag)
        packet.set_list(field_name, values)
        if is_embedded:
            save_image(self.workspace / photo.name, photo.seed, xmp=packet.to_bytes())
        else:
            self.get_sidecar(photo).write_bytes(packet.to_bytes())

    def move_with_sidecar(self):
        photo = self.random.choice(self.photos)
        old_path, old_sidecar = self.workspace / photo.name, self.get_sidecar(photo)
        photo.name = f"{next(self.counter)}.jpg"
        old_path.rename(self.workspace / photo.name)
        if old_sidecar.exists():
            old_sidecar.rename(self.get_sidecar(photo))

    def swap_without_sidecars(self):
        first, second = self.random.sample(self.photos, 2)
        temporary_path = (self.workspace / first.name).rename(self.workspace / "temporary")
        (self.workspace / second.name).rename(self.workspace / first.name)
        temporary_path.rename(self.workspace / second.name)
        first.name, second.name = second.name, first.name
        self.write_xmp()

    def write_xmp(self):
        embed = self.random.random() < 0.3
        assert not self.workspace.write_xmp(embed=embed).failed
        for photo in self.photos:
            tags, has_sidecar = self.get_expected_tags(photo), self.get_sidecar(photo).exists()
            photo.written_names.update(self.edits.paths[tag][-1] for tag in tags)
            for is_embedded in {not has_sidecar, embed or not has_sidecar}:
                packet = self.read_packet(photo, is_embedded)
                fields = {
                    name: values for name in SEPARATORS if (values := packet.get_values(name))
                }
                expected = {
                    name: sorted(self.edits.paths[tag][-1] for tag in tags) for name in fields
                }
                actual = {
                    name: sorted(value.replace("/", "|").rpartition("|")[2] for value in values)
                    for name, values in fields.items()
                }
                assert bool(fields) == bool(tags)
                if is_embedded and not embed:
                    # Its fields may disagree, as long as together they have the photo's tags.
                    assert set().union(*actual.values()) == set().union(*expected.values())
                else:
                    assert actual == expected
        assert get_unwritten_photo_ids(self.library) == []
        assert not self.workspace.write_xmp(embed=embed).changed

    def check_catalog(self):
        self.workspace.scan_paths()
        actual = {
            name: [tag for tag in tags if not tag.startswith("not ")]
            for name, tags in self.workspace.dump_state().items()
        }
        assert actual == {
            photo.name: sorted(map(self.get_tag_path, self.get_expected_tags(photo)))
            for photo in self.photos
        }


@pytest.mark.parametrize("seed", range(6))
def test_catalog_and_files_follow_the_model(workspace, seed):
    session = Session(workspace, seed)
    weights = {
        session.change_decision: 5,
        session.rename_tag: 1,
        session.merge_tags: 1,
        session.delete_tag: 1,
        session.undo_edit: 4,
        session.redo_edit: 1,
        session.edit_field_externally: 10,
        session.move_with_sidecar: 1,
        session.swap_without_sidecars: 1,
        session.write_xmp: 4,
    }
    for step in session.random.choices(list(weights), list(weights.values()), k=STEP_COUNT):
        step()
        session.check_catalog()
