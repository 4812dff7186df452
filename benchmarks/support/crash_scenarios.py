"""A small library with pending work for each command, and a snapshot of its state."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from app.directories import AppDirectories
from app.files.keywords.fields import PRIMARY_FIELDS
from app.files.xmp.packet import XmpPacket
from app.usecases.browsing.queries import get_photo_ids_at
from app.usecases.editing.decisions import edit_tags
from app.usecases.import_export.exporter import export_tags
from app.usecases.library import Library, open_library
from app.usecases.models.management import list_models
from app.usecases.scanning.scanner import scan_library
from app.usecases.tagging.tag_photos import tag_photos
from engine.events import run_job
from tests.fixtures.tiny_model import COLORS, install_tiny_models, save_color_image

#: Each scenario's command. It runs in the workspace's directory.
SCENARIOS = {
    "scan": "scan",
    "tag": "tag",
    "edit": "edit photos/red photos/blue --add Later --reject Early",
    "train": "train",
    "import": "import labels.csv",
    "export": "export out/tags.csv",
    "export-sqlite": "export out/tags.sqlite",
    "export-txt": "export out/captions --format txt",
    "write-xmp": "write-xmp",
    "write-xmp-embed": "write-xmp --embed --suggestions",
}


@dataclass(frozen=True)
class LibraryState:
    """`tags` has each photo's (name, source) pairs; `files` the photos, sidecars and exports."""

    decisions: frozenset[tuple[object, ...]]
    tags: dict[str, frozenset[tuple[str, str]]]
    files: dict[str, bytes]


class Workspace:
    """Commands run in `directory`, which is restored from `snapshot_directory`."""

    def __init__(
        self,
        directory: Path,
        snapshot_directory: Path,
        tiny_models_directory: Path,
        photos_per_color: int,
    ) -> None:
        self.directory, self._snapshot_directory = directory, snapshot_directory
        self.directories = AppDirectories.from_home(directory / "home")
        self._photos_per_color = photos_per_color
        install_tiny_models(tiny_models_directory, self.directories.data)
        (directory / "out").mkdir()
        for color in COLORS:
            for index, photo in enumerate(self._add_photos(color, color)):
                if index % 3 == 0:
                    packet = XmpPacket()
                    packet.set_list("dc:creator", ["Another program"], "Seq")
                    for field in PRIMARY_FIELDS:
                        packet.set_list(field, ["Theirs"])
                    photo.with_suffix(".xmp").write_bytes(packet.to_bytes())
        with open_library(self.directories) as library:
            run_job(tag_photos(library, [directory / "photos"]))
            run_job(export_tags(library, directory / "out/tags.csv"))
            run_job(export_tags(library, directory / "out/tags.sqlite"))
            run_job(export_tags(library, directory / "out/captions", format_key="txt"))
        shutil.copytree(directory, snapshot_directory / "base")

    def reset_to_scenario(self, scenario: str) -> None:
        snapshot = self._snapshot_directory / scenario
        if not snapshot.exists():
            self._restore_snapshot(self._snapshot_directory / "base")
            with open_library(self.directories) as library:
                self._add_pending_work(library, scenario)
                # Copied while open, so the last edits are only in the WAL, as after a kill.
                shutil.copytree(self.directory, snapshot, ignore=shutil.ignore_patterns("*-shm"))
        self._restore_snapshot(snapshot)

    def _restore_snapshot(self, snapshot: Path) -> None:
        for path in self.directory.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(snapshot, self.directory, dirs_exist_ok=True)

    def _add_photos(self, directory: str, color: str, first_seed: int = 0) -> list[Path]:
        return [
            save_color_image(
                self.directory / f"photos/{directory}/{index}.jpg", color, first_seed + index
            )
            for index in range(self._photos_per_color)
        ]

    def _add_pending_work(self, library: Library, scenario: str) -> None:
        photos = self.directory / "photos"
        red, green, blue = (get_photo_ids_at(library, [photos / color]) for color in COLORS)
        edit_tags(library, red[::2], add=["Early"])
        edit_tags(library, green[::2] + blue[::2], add=["Kept|Safe"], reject=["Early"])
        if scenario == "train":
            edit_tags(library, red[::2], reject=["Kept|Safe"])
        if scenario in ("scan", "tag"):
            for color in COLORS:
                self._add_photos(f"new/{color}", color, first_seed=self._photos_per_color)
            (photos / "green").rename(photos / "moved")
        if scenario == "tag":
            run_job(scan_library(library, [photos / "new/red"]))
        if scenario == "import":
            rows = [f"{path},Imported|{path.parent.name},Early" for path in photos.rglob("*.jpg")]
            (self.directory / "labels.csv").write_text("\n".join(["path,tags,rejected", *rows]))

    def read_state(self) -> LibraryState:
        """Raise AssertionError if the catalog or a model is damaged."""
        # Read a copy, so that the next command is the first to recover from the crash.
        home = self._snapshot_directory / "examined"
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(self.directories.data, home, ignore=shutil.ignore_patterns("cache"))
        copy_directories = AppDirectories.from_home(home)
        for file in (copy_directories.catalog, *copy_directories.backups.glob("[!.]*.sqlite")):
            with closing(sqlite3.connect(file)) as database:
                for pragma, expected_rows in (
                    ("integrity_check", [("ok",)]),
                    ("foreign_key_check", []),
                ):
                    rows = database.execute(f"PRAGMA {pragma}").fetchall()
                    assert rows == expected_rows, f"{file.name} fails {pragma}: {rows[:3]}"
        with closing(sqlite3.connect(copy_directories.catalog)) as database:
            query = "SELECT photo_id, key, yes FROM decisions JOIN tags ON tags.id = tag_id"
            decisions = frozenset(database.execute(query))
        with open_library(copy_directories) as library:
            damaged = [model.error_message for model in list_models(library) if model.error_message]
            assert not damaged, f"a model is damaged: {damaged}"
            run_job(export_tags(library, export_path := self._snapshot_directory / "listing.jsonl"))
        tags = {
            photo["path"]: frozenset((tag["name"], tag["source"]) for tag in photo["tags"])
            for photo in map(json.loads, export_path.read_bytes().splitlines())
        }
        files = {
            name: path.read_bytes()
            for top in ("photos", "out")
            for path in (self.directory / top).rglob("*")
            if path.is_file() and "/." not in (name := path.relative_to(self.directory).as_posix())
        }
        return LibraryState(decisions, tags, files)
