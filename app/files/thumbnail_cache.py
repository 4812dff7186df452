"""The thumbnail cache: one JPEG per content hash. Any process may read, write or delete entries."""

import contextlib
import zlib
from collections.abc import Iterable
from pathlib import Path

_CHECKSUM_BYTES = 4


class ThumbnailCache:
    """Each file ends with a checksum, so a corrupt or partially written entry is a cache miss."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def get(self, content_hash: str) -> bytes | None:
        try:
            data = self._get_path(content_hash).read_bytes()
        except OSError:
            return None
        jpeg, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
        return jpeg if checksum == _compute_checksum(content_hash, jpeg) else None

    def put(self, content_hash: str, jpeg: bytes) -> None:
        """Store `jpeg`. Ignore write errors, such as a full disk: the cache is optional."""
        path = self._get_path(content_hash)
        with contextlib.suppress(OSError):
            if not path.parent.is_dir():
                # A stray file may occupy the path of a directory.
                for directory in (self._directory, path.parent):
                    if directory.is_file():
                        directory.unlink()
                path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(jpeg + _compute_checksum(content_hash, jpeg))

    def discard(self, content_hashes: Iterable[str]) -> None:
        for content_hash in content_hashes:
            with contextlib.suppress(OSError):
                self._get_path(content_hash).unlink()

    def _get_path(self, content_hash: str) -> Path:
        # With a .jpg extension, photo programs, this one included, would index it as a photo.
        return self._directory / content_hash[:2] / f"{content_hash}.thumbnail"


def _compute_checksum(content_hash: str, jpeg: bytes) -> bytes:
    return zlib.crc32(jpeg, zlib.crc32(content_hash.encode())).to_bytes(_CHECKSUM_BYTES)
