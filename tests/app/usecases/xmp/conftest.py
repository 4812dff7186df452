import pytest

from app.usecases.library import open_library
from app.usecases.xmp import writer
from app.usecases.xmp.options import XmpOptions
from engine.events import run_job
from tests.app.usecases.import_export.conftest import (  # noqa: F401 (fixtures)
    add_suggestion,
    photos,
    read_assignments,
    reset_library,
)
from tests.app.usecases.scanning.conftest import ScanFixture


class InlinePool:
    """Runs tasks in this process, so that a test can patch or interrupt them."""

    worker_count = 1

    def map(self, function, arguments, prefetch_count=None, batch_size=1):
        return (function(*item) for item in arguments)


class XmpFixture(ScanFixture):
    def write_xmp(self, **options):
        return run_job(writer.write_xmp(self.library, None, XmpOptions(**options)))

    def get_tags(self, name="a.jpg"):
        """Scan, and return the photo's tags without its rejections."""
        self.scan_paths()
        return [tag for tag in self.dump_state()[name] if not tag.startswith("not ")]


@pytest.fixture
def reader_pool():
    return InlinePool()


@pytest.fixture
def workspace(tmp_path):
    (directory := tmp_path.resolve() / "photos").mkdir()
    with open_library() as library:
        yield XmpFixture(library, directory)
