"""The on-disk cache of backbone features, so that the backbone runs once per photo.

Imports no torch, and is safe for concurrent processes. Under `root/<BackboneSpec.cache_key>/`:

    ab/<content_hash>   one photo's region features, as int8 with a scale per region; evictable
    vectors             the whole-photo embeddings of all photos; append-only and never evicted
    scenes/<content_hash>   a video's scene times; never evicted. Each scene's frame is an entry

Each record has a checksum. A corrupt record is a cache miss, and is recomputed.
"""

import os
import struct
import zlib
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.models.config import BackboneSpec
from engine.similarity.embedding_index import EmbeddingIndex, append_embeddings
from engine.system.atomic_write import write_atomically
from engine.video.records import FrameRef, Scene

HEADER = struct.Struct("<IHH")  # Checksum of the remainder, region count, width.
EMBEDDINGS_FILE = "vectors"
SCENES_DIRECTORY = "scenes"
_SCENE = struct.Struct("<qq")


@dataclass(frozen=True, slots=True)
class QuantizedFeatures:
    """One photo's region features: `codes` [regions, width] times `scales` [regions]."""

    codes: NDArray[np.int8]
    scales: NDArray[np.float32]


class FeatureCache:
    """The entries under `root` that belong to `backbone`, keyed by content hash."""

    def __init__(self, root: Path, backbone: BackboneSpec) -> None:
        self.directory = root / backbone.cache_key

    def _get_entry_path(self, content_hash: str) -> str:
        # Retagging reads thousands of entries a second, and a Path would be a third of the cost.
        return f"{self.directory}{os.sep}{content_hash[:2]}{os.sep}{content_hash}"

    def contains(self, content_hash: str) -> bool:
        return Path(self._get_entry_path(content_hash)).is_file()

    def read(self, content_hash: str) -> QuantizedFeatures | None:
        """Return the entry for `content_hash`, or None if it is missing or corrupt."""
        try:
            with open(self._get_entry_path(content_hash), "rb", buffering=0) as file:  # noqa: PTH123
                data = file.read()
            checksum, region_count, width = HEADER.unpack_from(data)
        except OSError, struct.error:
            return None
        if checksum != zlib.crc32(memoryview(data)[4:]):
            return None
        scales = np.frombuffer(data, np.float32, region_count, HEADER.size)
        codes = np.frombuffer(data, np.int8, offset=HEADER.size + scales.nbytes)
        return QuantizedFeatures(codes.reshape(region_count, width), scales)

    def write(self, content_hashes: Sequence[str], photos: Sequence[QuantizedFeatures]) -> None:
        """Store `photos`. Embeddings go first, so that cached regions imply a cached embedding."""
        self.write_embeddings(content_hashes, photos)
        for content_hash, features in zip(content_hashes, photos, strict=True):
            body = struct.pack("<HH", *features.codes.shape)
            body += features.scales.tobytes() + features.codes.tobytes()
            _write_entry(Path(self._get_entry_path(content_hash)), body)

    def read_scenes(self, content_hash: str) -> list[Scene]:
        """Return the scenes of the video `content_hash`; none if they are missing or corrupt."""
        try:
            data = (self.directory / SCENES_DIRECTORY / content_hash).read_bytes()
        except OSError:
            return []
        if data[:4] != struct.pack("<I", zlib.crc32(data[4:])):
            return []
        return list(map(Scene._make, _SCENE.iter_unpack(data[4:])))

    def write_scenes(self, content_hash: str, scenes: Sequence[Scene]) -> None:
        body = b"".join(_SCENE.pack(*scene) for scene in scenes)
        _write_entry(self.directory / SCENES_DIRECTORY / content_hash, body)

    def contains_video(self, content_hash: str) -> bool:
        """Return whether the video's poster frame and all its scenes are cached."""
        scenes = self.read_scenes(content_hash)
        return bool(scenes) and all(map(self.contains, get_video_keys(content_hash, scenes)))

    def write_embeddings(
        self, content_hashes: Sequence[str], photos: Sequence[QuantizedFeatures]
    ) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        codes = np.stack([features.codes[0] for features in photos])
        append_embeddings(self.directory / EMBEDDINGS_FILE, content_hashes, codes)

    def open_embedding_index(self) -> EmbeddingIndex:
        """Return the current embedding index. Later calls read only the appended records."""
        return EmbeddingIndex.open(self.directory / EMBEDDINGS_FILE)


def get_video_keys(content_hash: str, scenes: Sequence[Scene]) -> list[str]:
    """Return the key of the poster frame, which is `content_hash`, and then those of `scenes`."""
    frames = (FrameRef(content_hash, scene.start_ms) for scene in scenes)
    return [content_hash, *(frame.compute_hash() for frame in frames)]


def _write_entry(path: Path, body: bytes) -> None:
    """Write `body` after its checksum."""
    path.parent.mkdir(exist_ok=True)
    try:
        write_atomically(path, struct.pack("<I", zlib.crc32(body)) + body, durable=False)
    except PermissionError:
        # On Windows, an entry that another process wrote and has open cannot be replaced.
        if not path.exists():
            raise


class _CacheEntry(NamedTuple):
    modified_time: float
    size: int
    content_hash: str
    shard: Path


def evict_features(root: Path, limit_bytes: int, protected_hashes: Container[str]) -> int:
    """Delete the oldest region features in excess of `limit_bytes`, and return the bytes freed.

    Entries in `protected_hashes` count toward the limit but are never deleted.
    """
    entries = []
    for shard in root.glob("*/??"):
        with suppress(OSError), os.scandir(shard) as directory_entries:
            entries += [
                _CacheEntry(entry.stat().st_mtime, entry.stat().st_size, entry.name, shard)
                for entry in directory_entries
            ]
    excess_bytes = sum(entry.size for entry in entries) - limit_bytes
    freed_bytes = 0
    for oldest in sorted(entries) if excess_bytes > 0 else ():
        if freed_bytes >= excess_bytes:
            break
        if oldest.content_hash not in protected_hashes:
            with suppress(FileNotFoundError, PermissionError):
                (oldest.shard / oldest.content_hash).unlink()
                freed_bytes += oldest.size
    return freed_bytes
