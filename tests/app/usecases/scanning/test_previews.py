import io
import shutil

import pytest
from PIL import Image

from app.catalog.photos import repository
from app.usecases.browsing.previews import PreviewLoader
from engine.errors import TagwrightError
from tests.fixtures.images import make_image, save_image


@pytest.fixture
def loader(workspace):
    save_image(workspace / "a.jpg", make_image(1, (800, 600)))
    workspace.scan_paths()
    with PreviewLoader(workspace.library) as loader:
        yield loader


def test_thumbnails_are_regenerated_and_available_offline(workspace, loader):
    thumbnail = loader.load_thumbnail(workspace.get_row("a.jpg"))
    assert Image.open(io.BytesIO(thumbnail)).size == (320, 240)
    cache_path = next(workspace.library.directories.thumbnails.rglob("*.thumbnail"))
    cache_path.write_bytes(cache_path.read_bytes()[:500])
    assert loader.load_thumbnail(workspace.get_row("a.jpg")) == thumbnail
    shutil.rmtree(workspace.library.directories.cache)
    assert loader.load_thumbnail(workspace.get_row("a.jpg")) == thumbnail

    shutil.rmtree(workspace.directory)
    workspace.rescan_library()
    row = workspace.get_row("a.jpg")
    assert loader.load_thumbnail(row) == thumbnail
    assert loader.load_camera_details(row) == []
    with pytest.raises(TagwrightError, match="its drive is offline"):
        loader.load_preview(row, 400)
    loader.close()
    with workspace.library.catalog.read() as connection:
        assert repository.get_photos_by_id(connection, [row.id])[0].perceptual_hash


def test_preview_is_downscaled_to_long_side(workspace, loader):
    width, height, rgb = loader.load_preview(workspace.get_row("a.jpg"), 500)
    image = Image.frombytes("RGB", (width, height), rgb)
    assert image.size == (500, 375)
    assert image.getpixel((99, 99)) == pytest.approx(
        make_image(1, image.size).getpixel((99, 99)), abs=6
    )


def test_file_replaced_after_the_scan_is_not_cached(workspace, loader):
    original = (workspace / "a.jpg").read_bytes()
    save_image(workspace / "a.jpg", 2)
    assert loader.load_thumbnail(workspace.get_row("a.jpg")) is None
    (workspace / "a.jpg").write_bytes(original)
    assert Image.open(io.BytesIO(loader.load_thumbnail(workspace.get_row("a.jpg")))).size == (
        320,
        240,
    )
