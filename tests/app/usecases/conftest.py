from contextlib import nullcontext

import pytest

from app.usecases.scanning import perceptual_hashes, scanner
from app.usecases.xmp import writer
from engine.system.process_pool import ProcessPool


@pytest.fixture(scope="session")
def reader_pool():
    with ProcessPool(2) as pool:
        yield pool


@pytest.fixture(autouse=True)
def share_reader_pool(reader_pool, monkeypatch):
    """Use one pool for all scans and writes, because starting processes would dominate the time."""
    for module in (scanner, perceptual_hashes, writer):
        monkeypatch.setattr(module, "ProcessPool", lambda worker_count: nullcontext(reader_pool))
