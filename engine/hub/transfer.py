"""Downloads one file from the hub, with retries, resumption and verification."""

import math
import re
import shutil
import ssl
from collections.abc import Generator
from pathlib import Path
from time import sleep

import httpx2
from filelock import FileLock, Timeout
from huggingface_hub import constants, hf_hub_url

from engine.errors import TagwrightError
from engine.events import Phase, Progress
from engine.hub.client import create_client, parse_retry_delay
from engine.hub.verification import Checksum, find_integrity_error

#: Seconds before each retry. The sequence restarts whenever an attempt extends the partial file.
RETRY_DELAYS = (1, 2, 4, 8)
#: The length of the hub's rate limit window. A longer `Retry-After` fails the download.
MAX_RETRY_DELAY = 300
RETRYABLE_STATUS_CODES = {408, 429, 500, 502, 503, 504}
PROGRESS_INTERVAL_BYTES = 1 << 20


class DownloadError(TagwrightError):
    """A file could not be downloaded. The target path was not created."""


class _RetryableError(OSError):
    def __init__(self, message: str, delay: float = 0) -> None:
        super().__init__(message)
        self.delay = delay


def download_file(
    repository: str, revision: str | None, file_name: str, checksum: Checksum | None, target: Path
) -> Generator[Progress, None, Path]:
    """Download `file_name` to `target` unless it exists, and return `target`.

    `target` appears only after verification. With a `checksum`, the server's headers play no part
    in that, and an interrupted transfer resumes. Without one, the file must match the SHA-256 that
    the hub declares in `X-Linked-Etag`, if any, and every attempt starts at byte 0, because the
    file may have changed on the server. A `revision` of None means the main branch.
    """
    if target.is_file():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.with_name("download.lock"), thread_local=False)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.5)
            except Timeout:
                yield Progress(
                    Phase.DOWNLOADING, f"Waiting for another download of {repository}", unit="steps"
                )
        try:
            if not target.is_file():
                yield from _Transfer(repository, revision, file_name, checksum, target).run()
        finally:
            lock.release()
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        error_message = str(error).partition("\n")[0] or type(error).__name__
        raise DownloadError(
            f"Could not download {repository}, {file_name} ({error_message})."
        ) from error
    return target


class _Transfer:
    def __init__(
        self,
        repository: str,
        revision: str | None,
        file_name: str,
        checksum: Checksum | None,
        target: Path,
    ) -> None:
        self._url = hf_hub_url(repository, file_name, revision=revision)
        self._description = f"{repository}, {file_name}"
        self._file_name, self._checksum, self._target = file_name, checksum, target
        self._partial_path = target.with_name(f"{target.name}.part")

    def run(self) -> Generator[Progress]:
        """Repeat the attempt until it succeeds or `RETRY_DELAYS` is exhausted."""
        if constants.HF_HUB_OFFLINE:
            raise OSError("HF_HUB_OFFLINE is set")
        delays, largest_size = iter(RETRY_DELAYS), 0
        while True:
            try:
                yield from self._run_attempt()
                self._partial_path.replace(self._target)
                return
            except (httpx2.TransportError, _RetryableError) as error:
                if (partial_size := self._get_partial_size()) > largest_size:
                    delays, largest_size = iter(RETRY_DELAYS), partial_size
                if _is_configuration_error(error) or (delay := next(delays, None)) is None:
                    raise
                server_delay = error.delay if isinstance(error, _RetryableError) else 0
            # One yield a second keeps the wait cancellable.
            for seconds in range(math.ceil(max(delay, server_delay)), 0, -1):
                yield Progress(
                    Phase.DOWNLOADING, f"Retrying {self._description} in {seconds} s", unit="steps"
                )
                sleep(1)

    def _get_partial_size(self) -> int:
        return self._partial_path.stat().st_size if self._partial_path.exists() else 0

    def _run_attempt(self) -> Generator[Progress]:
        checksum = self._checksum
        offset = self._get_partial_size() if checksum else 0
        expected_sha256 = checksum.sha256 if checksum else None
        if checksum is None or offset < checksum.size:
            headers = {"Range": f"bytes={offset}-"} if offset else {}
            with (
                create_client() as client,
                client.stream("GET", self._url, headers=headers) as response,
            ):
                offset = self._get_response_offset(response, offset)
                yield from self._write_body(response, offset)
            expected_sha256 = expected_sha256 or _get_declared_sha256(response)
        if error_message := find_integrity_error(
            self._partial_path, self._file_name, expected_sha256
        ):
            self._partial_path.unlink()
            # A resumed file may have had a corrupt prefix, and an unpinned one may be truncated.
            error_type = _RetryableError if offset or checksum is None else OSError
            raise error_type(f"the file arrived damaged: {error_message}")

    def _get_response_offset(self, response: httpx2.Response, requested_offset: int) -> int:
        """Return the file offset of the body of `response`. Raise if the body is unusable."""
        if response.status_code == httpx2.codes.OK:
            return 0
        content_range = response.headers.get("Content-Range", "")
        if response.is_success and content_range.startswith(f"bytes {requested_offset}-"):
            return requested_offset
        status = f"HTTP {response.status_code} from {response.url.host}"
        if response.status_code in (206, 416):
            self._partial_path.unlink(missing_ok=True)
            raise _RetryableError(f"{status} for the range from byte {requested_offset}")
        if response.status_code in RETRYABLE_STATUS_CODES:
            if (delay := parse_retry_delay(response.headers)) > MAX_RETRY_DELAY:
                raise OSError(f"{status}, which requests a delay of {delay:,.0f} s")
            raise _RetryableError(status, delay)
        if response.status_code in (401, 403):
            raise OSError(f"{status}: HF_TOKEN is missing or invalid, or access is blocked")
        raise OSError(status)

    def _write_body(self, response: httpx2.Response, offset: int) -> Generator[Progress]:
        size = None
        content_length = response.headers.get("Content-Length", "")
        if content_length.isdecimal() and "Content-Encoding" not in response.headers:
            size = offset + int(content_length)
        if self._checksum:
            # Checked before the first write, so that a login page cannot replace the partial file.
            if response.status_code == httpx2.codes.OK and size not in (None, self._checksum.size):
                raise OSError(f"the server offers {size:,} bytes, expected {self._checksum.size:,}")
            size = self._checksum.size
        label = f"Downloading {self._description}" + (f" ({size / 1e6:,.0f} MB)" if size else "")
        with self._partial_path.open("ab" if offset else "wb") as file:
            free_bytes = shutil.disk_usage(self._target.parent).free
            if size and size - offset > free_bytes:
                raise OSError(
                    f"it needs {(size - offset) / 1e6:,.0f} MB in {self._target.parent}, "
                    f"and {free_bytes / 1e6:,.0f} MB are free"
                )
            yield Progress(Phase.DOWNLOADING, label, offset, size, "bytes")
            reported_offset = offset
            for chunk in response.iter_bytes():
                offset += file.write(chunk)
                if size and offset > size:
                    return  # Verification rejects the file.
                if offset - reported_offset >= PROGRESS_INTERVAL_BYTES or offset == size:
                    reported_offset = offset
                    yield Progress(Phase.DOWNLOADING, label, offset, size, "bytes")
        if size and offset < size:
            raise _RetryableError(f"the connection closed after {offset:,} of {size:,} bytes")


def _get_declared_sha256(response: httpx2.Response) -> str | None:
    """Return the hub's digest of a large file. A plain `ETag` is opaque and is never used."""
    first_response = next(
        (hop for hop in (*response.history, response) if "X-Linked-Etag" in hop.headers), response
    )
    linked_etag = first_response.headers.get("X-Linked-Etag", "").strip('"')
    return linked_etag if re.fullmatch("[0-9a-f]{64}", linked_etag) else None


def _is_configuration_error(error: BaseException | None) -> bool:
    """Return whether a malformed URL or an untrusted certificate caused `error`."""
    while error is not None:
        if isinstance(error, httpx2.UnsupportedProtocol | ssl.SSLCertVerificationError):
            return True
        error = error.__cause__ or error.__context__
    return False
