"""Whole-photo embeddings in one append-only file, searched with NumPy. Imports no torch.

The file has a header followed by fixed-size records: checksum, content hash, reciprocal norm and
int8 codes. It is read in chunks and never memory-mapped, so a search adds little to the GUI
process's memory.
"""

import struct
import threading
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, ClassVar, NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

#: The embedding width, a random id that distinguishes re-created files, and their checksum.
HEADER = struct.Struct("<I8sI")
#: Small enough that a chunk's float32 copy fits in the CPU cache.
RECORDS_PER_CHUNK = 256


class _FileHeader(NamedTuple):
    width: int
    file_id: bytes


class _RowTable(NamedTuple):
    """The rows of the content hashes, at 16 bytes each. A dictionary would take 150.

    A key is `hash(content_hash)`, which has 64 bits. `keys` is sorted and has no repeats.
    """

    keys: NDArray[np.int64] = np.zeros(0, np.int64)
    rows: NDArray[np.int64] = np.zeros(0, np.int64)

    def add_rows(self, keys: NDArray[np.int64], rows: NDArray[np.int64]) -> _RowTable:
        """Return a table that also has `keys`. Of equal keys, the last one's row counts."""
        keys, last_indices = np.unique(keys[::-1], return_index=True)
        rows, positions = rows[::-1][last_indices], self.keys.searchsorted(keys)
        is_known = self.find_rows(keys) >= 0
        old_rows = self.rows.copy()
        old_rows[positions[is_known]] = rows[is_known]
        return _RowTable(
            np.insert(self.keys, positions[~is_known], keys[~is_known]),
            np.insert(old_rows, positions[~is_known], rows[~is_known]),
        )

    def find_rows(self, keys: NDArray[np.int64]) -> NDArray[np.intp]:
        """Return the row of each of `keys`, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1, np.intp)
        positions = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[positions] == keys, self.rows[positions], -1)


def _make_record_dtype(width: int) -> np.dtype[np.void]:
    return np.dtype(
        [("checksum", "<u4"), ("content_hash", "V16"), ("scale", "<f4"), ("codes", "i1", width)]
    )


def _read_header(file: BinaryIO) -> _FileHeader | None:
    data = file.read(HEADER.size)
    if len(data) < HEADER.size:
        return None
    width, file_id, checksum = HEADER.unpack(data)
    return _FileHeader(width, file_id) if checksum == zlib.crc32(data[:-4]) else None


def append_embeddings(path: Path, content_hashes: Sequence[str], codes: NDArray[np.int8]) -> None:
    """Append `codes` [photos, width] to `path` under a file lock.

    A truncated last record is dropped first, and so is the whole file if its header is corrupt.
    """
    width = codes.shape[1]
    records = np.zeros(len(content_hashes), _make_record_dtype(width))
    records["content_hash"] = np.frombuffer(bytes.fromhex("".join(content_hashes)), "V16")
    records["scale"] = 1 / np.linalg.norm(codes.astype(np.float32), axis=1).clip(min=1)
    records["codes"] = codes
    records["checksum"] = [zlib.crc32(record.tobytes()[4:]) for record in records]
    with FileLock(path.with_suffix(".lock")), path.open("a+b") as file:
        size = file.tell()
        file.seek(0)
        if _read_header(file) is None:
            header_fields = struct.pack("<I8s", width, np.random.default_rng().bytes(8))
            file.truncate(0)
            file.write(header_fields + struct.pack("<I", zlib.crc32(header_fields)))
        elif partial_size := (size - HEADER.size) % records.itemsize:
            file.truncate(size - partial_size)
        file.write(records.tobytes())


class EmbeddingIndex:
    """A thread-safe index of an embeddings file. Results are NaN for absent content hashes."""

    _instances: ClassVar[dict[Path, EmbeddingIndex]] = {}
    _lock = threading.Lock()

    def __init__(self, path: Path, header: _FileHeader | None) -> None:
        self._path = path
        self._header = header
        self.width = header.width if header else 0
        self._record_count = 0
        self._table = _RowTable()

    @classmethod
    def open(cls, path: Path) -> EmbeddingIndex:
        """Return the process-wide index of `path`, updated with any appended records."""
        try:
            with path.open("rb") as file:
                header = _read_header(file)
        except FileNotFoundError:
            header = None
        with cls._lock:
            if path not in cls._instances or cls._instances[path]._header != header:
                cls._instances[path] = cls(path, header)
            cls._instances[path]._index_new_records()
            return cls._instances[path]

    def _open_file(self) -> BinaryIO:
        """Open the indexed file, or an empty stream if the file has been deleted or replaced."""
        with suppress(FileNotFoundError):
            file = self._path.open("rb", buffering=0)
            if _read_header(file) == self._header:
                return file
            file.close()
        return BytesIO()

    def _iter_chunks(self, first_row: int = 0) -> Iterator[tuple[int, NDArray[np.void]]]:
        if self._header is None:
            return
        record_dtype = _make_record_dtype(self.width)
        with self._open_file() as file:
            file.seek(HEADER.size + first_row * record_dtype.itemsize)
            while (
                len(data := file.read(RECORDS_PER_CHUNK * record_dtype.itemsize))
                >= record_dtype.itemsize
            ):
                yield (
                    first_row,
                    np.frombuffer(data, record_dtype, len(data) // record_dtype.itemsize),
                )
                first_row += RECORDS_PER_CHUNK
                if len(data) % record_dtype.itemsize:
                    return

    def _index_new_records(self) -> None:
        keys, rows = array("q"), array("q")
        for first_row, chunk in self._iter_chunks(self._record_count):
            data, size = memoryview(chunk.tobytes()), chunk.itemsize
            for offset, checksum in enumerate(chunk["checksum"].tolist()):
                body = data[offset * size + 4 : (offset + 1) * size]
                if checksum == zlib.crc32(body):
                    keys.append(hash(body[:16].hex()))
                    rows.append(first_row + offset)
            self._record_count = first_row + len(chunk)
        if keys:
            self._table = self._table.add_rows(np.asarray(keys), np.asarray(rows))

    def __contains__(self, content_hash: str) -> bool:
        # For one key, a NumPy call costs more than the search.
        keys, key = self._table.keys.data, hash(content_hash)
        position = bisect_left(keys, key)
        return position < len(keys) and keys[position] == key

    def __len__(self) -> int:
        return len(self._table.keys)

    def _find_rows(self, content_hashes: Iterable[str]) -> NDArray[np.intp]:
        return self._table.find_rows(np.fromiter(map(hash, content_hashes), np.int64))

    def project(
        self, matrix: NDArray[np.float32], content_hashes: Iterable[str]
    ) -> NDArray[np.float32]:
        """Return each photo's unit embedding times `matrix` [width, k], as [photos, k], in one
        pass.
        """
        rows = self._find_rows(content_hashes)
        products = [
            (chunk["codes"].astype(np.float32) @ matrix) * chunk["scale"][:, None]
            for _, chunk in self._iter_chunks()
        ]
        absent = np.full((1, matrix.shape[1]), np.nan, np.float32)
        projections = np.concatenate([*products, absent])
        return projections[rows.clip(max=len(projections) - 1)]

    def compute_similarities(
        self, query: NDArray[np.float32], content_hashes: Iterable[str]
    ) -> NDArray[np.float32]:
        """Return the cosine of each photo's embedding with the unit vector `query`, [photos]."""
        return self.project(query[:, None], content_hashes)[:, 0]

    def read_embeddings(self, content_hashes: Sequence[str]) -> NDArray[np.float32]:
        """Return each photo's unit embedding, [photos, width]."""
        rows = self._find_rows(content_hashes)
        embeddings = np.full((len(rows), self.width), np.nan, np.float32)
        if len(present := np.flatnonzero(rows >= 0)):
            record_dtype = _make_record_dtype(self.width)
            with self._open_file() as file:
                data = bytearray()
                for row in rows[present].tolist():
                    file.seek(HEADER.size + row * record_dtype.itemsize)
                    data += file.read(record_dtype.itemsize)
            records = np.frombuffer(data, record_dtype)
            embeddings[present[: len(records)]] = records["codes"] * records["scale"][:, None]
        return embeddings
