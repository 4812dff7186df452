import pytest

from tests.fixtures.catalog import open_catalog_fixture
from tests.fixtures.faces import FaceFixture

catalog = pytest.fixture(open_catalog_fixture)


@pytest.fixture
def faces(catalog):
    return FaceFixture(catalog.library)


@pytest.fixture
def add_photos(catalog, faces):
    """`add_photos(a="ann", b="ann bob")` adds photos with those faces, and returns their ids."""

    def add(keywords=(), **identities):
        photo_ids = [
            catalog.add_photo(name, keywords=keywords, content=name.ljust(32, "0"))
            for name in identities
        ]
        faces.store_faces(dict(zip(photo_ids, identities.values(), strict=True)))
        return photo_ids

    return add
