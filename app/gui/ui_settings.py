"""Window settings that persist between runs: layout, theme and sort order."""

from pathlib import Path
from typing import cast

from PySide6.QtCore import QObject, QSettings


class UiSettings(QSettings):
    def __init__(self, path: Path, parent: QObject) -> None:
        super().__init__(str(path), QSettings.Format.IniFormat, parent)

    def get_value[T](self, key: str, default: T) -> T:
        """Return the value of `key`, converted from INI text to the type of `default`."""
        return cast(T, self.value(key, default, type(default)))
