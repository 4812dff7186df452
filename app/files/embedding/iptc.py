"""Edits the keywords of an IPTC block, and the Photoshop resources that contain such a block.

The resources also hold a digest of the block. If it is stale, Adobe's toolkit concludes that a
program without XMP support changed the IPTC, and replaces `dc:subject` with the IPTC keywords.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from app.files.embedding.edits import EmbeddingError
from app.files.embedding.keyword_update import KeywordUpdate
from engine.vocabulary import casefold_name

IPTC_RESOURCE, DIGEST_RESOURCE = 0x0404, 0x0425
#: (record, dataset) numbers.
CHARACTER_SET, KEYWORDS = (1, 90), (2, 25)
#: The ISO 2022 escape sequence that declares UTF-8.
UTF8_ESCAPE = b"\x1b%G"

_TAG_MARKER = 0x1C
_EXTENDED_LENGTH = 0x8000
_MAX_KEYWORD_BYTES = 64
_FIRST_TEXT_DATASET, _FIRST_BINARY_DATASET = (2, 1), (2, 200)


class Dataset(NamedTuple):
    """`encoded` is the whole dataset, with its header."""

    key: tuple[int, int]
    value: bytes
    encoded: bytes


def iter_datasets(block: bytes) -> Iterator[Dataset]:
    """Yield the datasets of `block`, up to its padding or the first invalid byte."""
    offset = 0
    while offset + 5 <= len(block) and block[offset] == _TAG_MARKER:
        start, length = offset + 5, int.from_bytes(block[offset + 3 : offset + 5])
        if length >= _EXTENDED_LENGTH:
            start += length - _EXTENDED_LENGTH
            length = int.from_bytes(block[offset + 5 : start])
        end = start + length
        yield Dataset((block[offset + 1], block[offset + 2]), block[start:end], block[offset:end])
        offset = end


def decode_text(value: bytes) -> str:
    """Decode `value` as UTF-8, which many programs write undeclared, or else as Windows-1252."""
    return value.decode() if _is_utf8(value) else value.decode("cp1252", "replace")


def get_resource(resources: bytes, resource_id: int) -> bytes:
    """Return the data of the Photoshop resource `resource_id`, or no bytes if it is absent."""
    span = _find_resource(resources, resource_id)
    return resources[span[0] : span[1]] if span else b""


def get_block(data: bytes) -> bytes:
    """Return the IPTC block of `data`, which is either that block or Photoshop resources."""
    return data if data[:1] == bytes([_TAG_MARKER]) else get_resource(data, IPTC_RESOURCE)


def is_digest_stale(resources: bytes, block: bytes) -> bool:
    digest = get_resource(resources, DIGEST_RESOURCE)
    unpadded = b"".join(dataset.encoded for dataset in iter_datasets(block))
    return bool(digest) and digest not in (_compute_digest(block), _compute_digest(unpadded))


def hides_keywords(resources: bytes, block: bytes, names: Iterable[str]) -> bool:
    """Return whether Adobe's toolkit would replace `names` with IPTC keywords that lack one."""
    keys = {_get_key(dataset.value) for dataset in iter_datasets(block) if dataset.key == KEYWORDS}
    is_complete = all(_get_key(_encode_keyword(name)) in keys for name in names)
    return bool(keys) and not is_complete and is_digest_stale(resources, block)


def update_resources(resources: bytes, update: KeywordUpdate) -> bytes:
    """Return `resources` with `update` applied to their IPTC block."""
    old_block = get_resource(resources, IPTC_RESOURCE)
    new_block = update_block(old_block, update, resources)
    if new_block == old_block:
        return resources
    # A stale digest stays stale, or a caption that was changed only in IPTC would revert.
    if not is_digest_stale(resources, old_block):
        resources = set_digest(resources, new_block)
    return _replace_resource(resources, IPTC_RESOURCE, new_block)


def set_digest(resources: bytes, block: bytes) -> bytes:
    """Return `resources` with the digest of `block`, if they have a digest."""
    return _replace_resource(resources, DIGEST_RESOURCE, _compute_digest(block))


def update_block(block: bytes, update: KeywordUpdate, resources: bytes = b"") -> bytes:
    """Return `block` with `update` applied. A block without keywords gains none.

    Raise `EmbeddingError` if the result would hide a keyword, given the digest in `resources`.
    """
    datasets = list(iter_datasets(block))
    old_values = [dataset.value for dataset in datasets if dataset.key == KEYWORDS]
    if not old_values:
        return block
    is_declared = any(item.key == CHARACTER_SET and item.value == UTF8_ESCAPE for item in datasets)
    retained = [value for old in old_values if (value := _filter_value(old, update, is_declared))]
    name_keys = {_get_key(_encode_keyword(name)) for name in update.names}
    name_patterns = {_get_ascii_pattern(name.encode()) for name in update.names}
    iptc_only = [
        value
        for value in retained
        if _get_key(value) not in name_keys
        and (_is_utf8(value) or _get_ascii_pattern(value) not in name_patterns)
    ]
    other_texts = [
        dataset.value
        for dataset in datasets
        if _FIRST_TEXT_DATASET <= dataset.key < _FIRST_BINARY_DATASET and dataset.key != KEYWORDS
    ]
    # Declaring UTF-8 would garble text that is in an unknown code page.
    can_use_utf8 = is_declared or all(map(_is_utf8, other_texts + iptc_only))
    if can_use_utf8:
        new_values = [*map(_encode_keyword, update.names), *iptc_only]
    else:
        keys = set(map(_get_key, retained))
        ascii_values = [_encode_keyword(name) for name in update.names if name.isascii()]
        new_values = retained + [value for value in ascii_values if _get_key(value) not in keys]

    new_block = block
    if set(new_values) != set(old_values):
        must_declare = can_use_utf8 and not is_declared and not b"".join(new_values).isascii()
        new_block = _replace_keywords(block, datasets, new_values, must_declare)
    if is_digest_stale(resources, block) and not can_use_utf8:
        keys = set(map(_get_key, new_values))
        if new_values and not name_keys <= keys:
            raise EmbeddingError(
                "Adobe's programs read its IPTC keywords, whose code page cannot hold its tags"
            )
    return new_block


def _replace_keywords(
    block: bytes, datasets: list[Dataset], values: list[bytes], declare_utf8: bool
) -> bytes:
    if block[sum(len(dataset.encoded) for dataset in datasets) :].strip(b"\0"):
        raise EmbeddingError("its IPTC block is damaged")
    index = next(index for index, dataset in enumerate(datasets) if dataset.key == KEYWORDS)
    result = [dataset for dataset in datasets if dataset.key != KEYWORDS]
    result[index:index] = [_build_dataset(KEYWORDS, value) for value in dict.fromkeys(values)]
    if declare_utf8:
        result = [dataset for dataset in result if dataset.key != CHARACTER_SET]
        envelope_count = sum(dataset.key < CHARACTER_SET for dataset in result)
        result.insert(envelope_count, _build_dataset(CHARACTER_SET, UTF8_ESCAPE))
    return b"".join(dataset.encoded for dataset in result)


def _filter_value(value: bytes, update: KeywordUpdate, is_declared: bool) -> bytes:
    """Return the keyword dataset `value` without the removed names, or their lossy copies."""
    for name in update.removed_names:
        encoded = name.encode()
        lossy_copies = encoded[:_MAX_KEYWORD_BYTES], name.encode("ascii", "replace")
        if value in (_encode_keyword(name), *lossy_copies):
            return b""
        has_unknown_code_page = not is_declared and not _is_utf8(value)
        if has_unknown_code_page and _get_ascii_pattern(value) == _get_ascii_pattern(encoded):
            return b""
    text = decode_text(value)
    if (filtered := update.filter_list(text)) == text:
        return value
    return filtered.encode("utf-8" if _is_utf8(value) else "cp1252", "replace")


def _get_ascii_pattern(value: bytes) -> bytes:
    """Return `value` with each run of non-ASCII bytes masked, so that code pages compare equal."""
    return re.sub(rb"[\x80-\xff]+", b"?", value).lower()


def _get_key(value: bytes) -> str:
    return casefold_name(decode_text(value))


def _encode_keyword(name: str) -> bytes:
    return name.encode()[:_MAX_KEYWORD_BYTES].decode(errors="ignore").encode()


def _is_utf8(value: bytes) -> bool:
    return value.decode(errors="ignore").encode() == value


def _build_dataset(key: tuple[int, int], value: bytes) -> Dataset:
    return Dataset(key, value, bytes([_TAG_MARKER, *key]) + len(value).to_bytes(2) + value)


def _compute_digest(block: bytes) -> bytes:
    return hashlib.md5(block, usedforsecurity=False).digest()


def _find_resource(resources: bytes, resource_id: int) -> tuple[int, int] | None:
    """Return the start and end of the data of `resource_id`.

    A resource is a signature, an id, a Pascal string, a length and data, each padded to even size.
    """
    offset = max(resources.find(b"8BIM", 0, 32), 0)
    while offset + 12 <= len(resources):
        start = offset + 6 + (resources[offset + 6] + 2) // 2 * 2 + 4
        length = int.from_bytes(resources[start - 4 : start])
        if resources[offset : offset + 6] == b"8BIM" + resource_id.to_bytes(2):
            return start, start + length
        offset = start + length + length % 2
    return None


def _replace_resource(resources: bytes, resource_id: int, data: bytes) -> bytes:
    """Return `resources` with new `data` for `resource_id`, or unchanged if it is absent."""
    if (span := _find_resource(resources, resource_id)) is None:
        return resources
    start, end = span
    encoded = len(data).to_bytes(4) + data + bytes(len(data) % 2)
    return resources[: start - 4] + encoded + resources[end + (end - start) % 2 :]
