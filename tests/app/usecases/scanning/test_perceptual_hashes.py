from app.catalog.photos.repository import get_decided_photos_without_perceptual_hash
from app.usecases.library import open_library
from app.usecases.scanning import perceptual_hashes
from tests.fixtures.tiny_model import save_color_image


def count_unhashed_photos():
    with open_library() as library, library.catalog.read() as connection:
        return len(get_decided_photos_without_perceptual_hash(connection, None))


def test_large_edit_leaves_hashing_to_next_scan(tagwright, tmp_path, monkeypatch):
    monkeypatch.setattr(perceptual_hashes, "MAX_HASHES_PER_EDIT", 1)
    directory = tmp_path / "photos"
    for seed in range(3):
        save_color_image(directory / f"{seed}.jpg", "red", seed)
    tagwright("scan", directory)
    tagwright("edit", directory / "0.jpg", "--add", "Regatta")
    assert count_unhashed_photos() == 0
    tagwright("edit", directory, "--add", "Archive")
    assert count_unhashed_photos() == 2
    tagwright("scan")
    assert count_unhashed_photos() == 0
