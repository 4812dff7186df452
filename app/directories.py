"""Application directories: platformdirs' defaults, or subdirectories of `TAGWRIGHT_HOME`."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import PlatformDirs


@dataclass(frozen=True, slots=True)
class AppDirectories:
    """Storage paths. `data` is irreplaceable; `cache` can be deleted and is rebuilt on demand."""

    data: Path
    cache: Path
    logs: Path

    @classmethod
    def from_home(cls, home: Path) -> Self:
        """Put the data in `home`, and the cache and logs in subdirectories of it."""
        return cls(data=home, cache=home / "cache", logs=home / "logs")

    @classmethod
    def from_environment(cls) -> Self:
        """Use `TAGWRIGHT_HOME` if it is set, and otherwise the platform's user directories."""
        if home := os.environ.get("TAGWRIGHT_HOME"):
            return cls.from_home(Path(home).expanduser().absolute())
        defaults = PlatformDirs("tagwright", appauthor=False)
        return cls(
            data=defaults.user_data_path,
            cache=defaults.user_cache_path,
            logs=defaults.user_log_path,
        )

    def create(self) -> None:
        """Create the directories with mode 0700: their contents are as private as the photos.

        A failure is ignored here, and reported by the first operation that needs the directory.
        """
        for directory in (self.data, self.cache, self.logs):
            with suppress(OSError):
                directory.mkdir(0o700, parents=True, exist_ok=True)

    @property
    def catalog(self) -> Path:
        return self.data / "catalog.sqlite"

    @property
    def backups(self) -> Path:
        return self.data / "backups"

    @property
    def vocabulary(self) -> Path:
        """An optional file that overrides the built-in vocabulary."""
        return self.data / "vocabulary.txt"

    @property
    def window_settings(self) -> Path:
        return self.data / "window.ini"

    @property
    def models(self) -> Path:
        """Trained and imported models, one subdirectory per model."""
        return self.data / "models"

    @property
    def backbones(self) -> Path:
        """Downloaded backbones. Not in the cache, because restoring them requires the network."""
        return self.data / "backbones"

    @property
    def features(self) -> Path:
        """Not in the cache, because those of an offline photo cannot be recomputed."""
        return self.data / "features"

    @property
    def thumbnails(self) -> Path:
        return self.cache / "thumbnails"

    @property
    def face_crops(self) -> Path:
        return self.cache / "faces"

    @property
    def checkpoints(self) -> Path:
        """Checkpoints of unfinished training runs."""
        return self.cache / "checkpoints"
