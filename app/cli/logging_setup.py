"""The rotating log file, which the window and the commands share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import override

from app.cli.output import print_warning
from app.directories import AppDirectories


class _LogHandler(RotatingFileHandler):
    @override
    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "tell_user", False):
            print_warning(record.getMessage())
        super().emit(record)

    @override
    def handleError(self, record: logging.LogRecord) -> None:
        """Ignore a full disk, or on Windows a log file that another process has open."""


@contextmanager
def log_to_file() -> Iterator[Path]:
    """Install the log handler, and yield the log file's path.

    A record logged with `extra={"tell_user": True}` is also printed to standard error.
    """
    directories = AppDirectories.from_environment()
    directories.create()
    log_path = directories.logs / "tagwright.log"
    handler = _LogHandler(
        log_path, maxBytes=1_000_000, backupCount=3, encoding="utf-8", errors="replace", delay=True
    )
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    for package in ("app", "engine", "trainer"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield log_path
    finally:
        logging.root.removeHandler(handler)
        with suppress(OSError):
            handler.close()
