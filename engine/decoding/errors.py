"""Decode errors, and their translation into messages for the user."""

import contextlib
import errno
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from engine.errors import TagwrightError

#: Increment when the decoders accept files that they rejected before, so that those are retried.
DECODER_VERSION = 1

# How LibRaw, libheif, libavif, libjxl and Pillow describe a failed allocation.
_ALLOCATION_FAILURE = re.compile(
    r"(out of|[iu]nsufficient|not enough) ?memory|memory allocation|bad_alloc", re.IGNORECASE
)


class UnreadablePhotoError(TagwrightError):
    """The file's content cannot be decoded. The message is phrased to follow "<file name>: "."""


@dataclass(frozen=True, slots=True)
class TaskFailure:
    """The result of a pool call that raised, crashed or timed out.

    `permanent` is False for an OS error (missing file, lock, permission, memory), where a retry can
    succeed without a change to the file.
    """

    error_message: str
    permanent: bool = True

    @classmethod
    def from_exception(cls, error: Exception) -> Self:
        if isinstance(error, TagwrightError):
            return cls(str(error))
        if is_out_of_memory(error):
            return cls(OUT_OF_MEMORY.error_message, permanent=False)
        # A corrupt offset makes `seek` fail with EINVAL, which is a permanent error.
        if isinstance(error, OSError) and error.strerror and error.errno != errno.EINVAL:
            return cls(error.strerror[0].lower() + error.strerror[1:], permanent=False)
        # LibRaw's messages are bytes.
        detail = error.args[0] if error.args else type(error).__name__
        text = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
        if "truncated" in text.lower():
            return cls("the file is cut short")
        return cls(f"its picture data is damaged or missing ({' '.join(text.split())})")


OUT_OF_MEMORY = TaskFailure("there was not enough memory to decode it", permanent=False)


def is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or bool(_ALLOCATION_FAILURE.search(repr(error)))


@contextlib.contextmanager
def translate_errors() -> Iterator[None]:
    """Re-raise permanent errors as `UnreadablePhotoError`. Decoders raise arbitrary types."""
    try:
        yield
    except Exception as error:
        failure = TaskFailure.from_exception(error)
        if not failure.permanent:
            raise
        raise UnreadablePhotoError(failure.error_message) from error
