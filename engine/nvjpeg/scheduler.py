"""Shares a job's photos between nvJPEG and the CPU's decoders, giving each to whichever is free."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import PurePath

import torch

from engine.decoding.decoder import DecodedPhoto
from engine.decoding.errors import TaskFailure
from engine.decoding.file_types import JPEG_EXTENSIONS
from engine.errors import TagwrightError
from engine.events import Notice
from engine.inference.devices import format_fallback, get_core_count
from engine.nvjpeg.batch_decoder import PHOTOS_PER_CALL, THREAD_COUNT, decode_jpegs
from engine.records import PhotoRef, format_error
from engine.system.process_pool import ProcessPool

type DecodeResult = tuple[int, DecodedPhoto | TaskFailure]
type _BatchResult = list[DecodedPhoto | None] | TaskFailure

BATCH_SIZE = THREAD_COUNT * PHOTOS_PER_CALL
#: A process takes seconds to start, in which the CPU finishes a smaller job.
MIN_JPEG_COUNT = 500
MAX_PROCESS_COUNT = 3
CORES_PER_PROCESS = 5
#: A process holds up to 3.5 GB with the largest photos. The rest is left to the backbone.
FREE_BYTES_PER_PROCESS = 6 * 2**30


def get_process_count(device: torch.device) -> int:
    """Return how many nvJPEG processes the cores and `device`'s memory allow, which may be 0."""
    if device.type != "cuda":
        return 0
    free_bytes, _ = torch.cuda.mem_get_info(device)
    core_limit = max(1, get_core_count() // CORES_PER_PROCESS)
    return min(MAX_PROCESS_COUNT, core_limit, free_bytes // FREE_BYTES_PER_PROCESS)


class NvjpegScheduler:
    """`process_count` processes that decode on `device`, started on demand. Thread-safe.

    The first failure stops them for good. `decoded_count` is the number of photos they decoded.
    """

    def __init__(self, device: torch.device, process_count: int) -> None:
        self.is_enabled = True
        self.decoded_count = 0
        self._device = device
        self._pool = ProcessPool(process_count)
        self._executor = ThreadPoolExecutor(process_count, "nvjpeg")

    def close(self) -> None:
        self.is_enabled = False
        self._pool.close()

    def decode_photos(
        self,
        photos: Mapping[int, PhotoRef],
        size: int,
        decode_on_cpu: Callable[[Iterable[int]], Generator[DecodeResult]],
    ) -> Generator[DecodeResult | Notice]:
        """Yield each index of `photos` once with its result, in order of completion.

        `decode_on_cpu` must consume its indices lazily, so that the GPU can take the rest.
        """
        shared_queue: deque[int] = deque()
        cpu_queue: deque[int] = deque()
        for index, photo in photos.items():
            is_jpeg = PurePath(photo.path or "").suffix.lower() in JPEG_EXTENSIONS
            # A task needs the image in a CPU decoder's process.
            (shared_queue if is_jpeg and not photo.tasks else cpu_queue).append(index)
        pending: dict[Future[_BatchResult], list[int]] = {}

        def submit_batch(indices: list[int]) -> None:
            batch = [photos[index] for index in indices]
            pending[self._executor.submit(self._decode_batch, batch, size)] = indices

        def take_cpu_indices() -> Iterator[int]:
            while queue := cpu_queue or shared_queue:
                yield queue.popleft()

        def collect_batches() -> Iterator[DecodeResult | Notice]:
            for future in [future for future in pending if future.done()]:
                indices, results = pending.pop(future), future.result()
                if isinstance(results, TaskFailure):
                    cpu_queue.extend(indices)
                    if self.is_enabled:
                        self.close()
                        yield Notice(format_fallback("JPEG decoding", results.error_message))
                    continue
                # A second batch for each process is queued, so that none waits for this thread.
                while self.is_enabled and shared_queue and len(pending) < max_pending:
                    count = min(BATCH_SIZE, len(shared_queue))
                    submit_batch([shared_queue.popleft() for _ in range(count)])
                for index, result in zip(indices, results, strict=True):
                    if result is None:
                        cpu_queue.append(index)
                    else:
                        self.decoded_count += 1
                        yield index, result

        max_pending = 2 * self._pool.worker_count
        if self.is_enabled and len(shared_queue) >= MIN_JPEG_COUNT:
            # Empty batches start the processes, so that no photo waits for that.
            for _ in range(self._pool.worker_count):
                submit_batch([])
        try:
            while cpu_queue or shared_queue or any(pending.values()):
                with closing(decode_on_cpu(take_cpu_indices())) as results:
                    for result in results:
                        yield result
                        yield from collect_batches()
                if not cpu_queue and any(pending.values()):
                    wait(pending, return_when=FIRST_COMPLETED)
                    yield from collect_batches()
        finally:
            for future in pending:
                future.cancel()

    def _decode_batch(self, photos: list[PhotoRef], size: int) -> _BatchResult:
        try:
            return self._pool.call(decode_jpegs, photos, size, self._device)
        except TagwrightError as error:  # The process cannot start, or the pool is closed.
            return TaskFailure(format_error(error))
