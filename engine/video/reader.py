"""Opens a local video file with PyAV, and decodes its frames at given times."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from engine.decoding.errors import UnreadablePhotoError, translate_errors
from engine.decoding.file_types import check_dimensions
from engine.decoding.image_opener import open_file
from engine.video.structure import is_iso_bmff, is_truncated

# FFmpeg gets an open file and no protocol, so it cannot open anything else. The listed demuxers
# exclude playlists (HLS, DASH, concat).
_CONTAINER_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf",
    "protocol_whitelist": "none",
}
#: "drefs" are a QuickTime file's references to other files.
_ISO_BMFF_OPTIONS = _CONTAINER_OPTIONS | {"enable_drefs": "0", "export_xmp": "1"}
#: A seek in a stream without an index can pass the keyframe, so it is repeated from earlier times.
_SEEK_OFFSETS_MS = (0, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000)
_THREAD_COUNT = 2


@contextmanager
def open_video(path: str) -> Iterator[VideoReader]:
    """Raise `UnreadablePhotoError` for invalid content, and `OSError` if `path` is inaccessible."""
    with translate_errors(), open_file(path) as file:
        if is_truncated(file):
            raise UnreadablePhotoError("the file is cut short")
        options = _ISO_BMFF_OPTIONS if is_iso_bmff(file) else _CONTAINER_OPTIONS
        file.seek(0)
        try:
            container = av.open(file, "r", container_options=options)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            raise UnreadablePhotoError(
                "it is not in a supported video format, or its header is damaged"
            ) from error
        with container:
            try:
                yield VideoReader(file, container)
            except av.FFmpegError as error:
                if isinstance(error, MemoryError):
                    raise
                raise UnreadablePhotoError(
                    f"its video data is damaged ({error.strerror})"
                ) from error


class VideoReader:
    """The main video stream of `container`. Times are in milliseconds from its first frame."""

    def __init__(self, file: BinaryIO, container: InputContainer) -> None:
        self.file, self.container = file, container
        streams = [
            stream
            for stream in container.streams.video
            if not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise UnreadablePhotoError(
                "it has only audio, and no video stream"
                if container.streams.audio
                else "it has no video stream"
            )
        if not (streams := [stream for stream in streams if stream.codec_context]):
            raise UnreadablePhotoError("its video codec is not supported")
        self.stream = max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)
        for other in container.streams:
            if other is not self.stream:
                other.discard = Discard.all
        codec = self.stream.cctx
        check_dimensions(codec.width, codec.height)
        codec.thread_type, codec.thread_count = "AUTO", _THREAD_COUNT
        # HEVC's higher temporal layers depend on frames that FFmpeg classifies as non-reference.
        if codec.name != "hevc":
            codec.skip_frame = "NONREF"
        #: The number of packets that were sent to the decoder.
        self.decoded_packet_count = 0
        self._start = self.stream.start_time or 0
        self._tick_ms = 1000 * float(self.stream.time_base or 1)

    @cached_property
    def duration_ms(self) -> int:
        if self.stream.duration:
            return max(1, round(self.stream.duration * self._tick_ms))
        if self.container.duration:
            return max(1, round(self.container.duration * 1000 / av.time_base))
        # A live recording, such as a browser's WebM, stores no duration.
        end_times = (
            self._get_time_ms(packet) + round((packet.duration or 0) * self._tick_ms)
            for packet in self.iter_packets(0)
        )
        return max(1, max(end_times, default=0))

    def iter_packets(self, time_ms: int) -> Iterator[av.Packet]:
        """Yield the packets from a keyframe at or shortly before `time_ms`, if there is one."""
        for offset_ms in _SEEK_OFFSETS_MS:
            is_start = time_ms <= offset_ms
            # The first keyframe's decoding time can precede the start.
            seek_ms = -1000 if is_start else time_ms - offset_ms + 0.5
            try:
                timestamp = self._start + int(seek_ms / self._tick_ms)
                self.container.seek(timestamp, stream=self.stream)
            except av.FFmpegError:
                if not is_start:
                    continue
                self.container.seek(self._start, stream=self.stream, any_frame=True)
            packets = (packet for packet in self.container.demux(self.stream) if packet.size)
            for packet in packets:
                if not is_start and self._get_time_ms(packet) > time_ms:
                    break
                if packet.is_keyframe:
                    yield from chain([packet], packets)
                    return
            if is_start:
                return

    def find_keyframe(self, time_ms: int) -> int | None:
        """Return the time of the first packet of `iter_packets`. Decodes nothing."""
        packet = next(self.iter_packets(time_ms), None)
        return None if packet is None else max(0, self._get_time_ms(packet))

    def decode_frames(self, times_ms: Sequence[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        """Yield the first reference frame at or after each of the ascending `times_ms`.

        Each frame comes with its own time. Decoding starts at the keyframe before the first time,
        and does not seek again. The last frame substitutes for the times past the end.
        """
        remaining = deque(times_ms)
        pending = None
        for frame in self._decode_range(times_ms[0], times_ms[-1]):
            time_ms = self._get_time_ms(frame, default=remaining[0])
            pending = max(0, time_ms), frame
            if time_ms >= remaining[0]:
                yield pending
                pending = None
                while remaining and remaining[0] <= time_ms:
                    remaining.popleft()
                if not remaining:
                    return
        if pending:
            yield pending

    def decode_frame(self, time_ms: int) -> av.VideoFrame:
        for _, frame in self.decode_frames([time_ms]):
            return frame
        raise UnreadablePhotoError("its video data is damaged, or stored in another file")

    def _decode_range(self, start_ms: int, end_ms: int) -> Iterator[av.VideoFrame]:
        for packet in self.iter_packets(start_ms):
            self.decoded_packet_count += 1
            yield from self._decode_packet(packet)
            if self._get_time_ms(packet) >= end_ms:
                break
        yield from self._decode_packet(None)

    def _decode_packet(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """Decode `packet`, or drain the decoder. Skip a corrupt packet, as a player does."""
        try:
            return self.stream.decode(packet)
        except av.InvalidDataError:
            return []

    def _get_time_ms(self, item: av.Packet | av.VideoFrame, default: int = 0) -> int:
        timestamp = item.dts if item.pts is None else item.pts
        return default if timestamp is None else round((timestamp - self._start) * self._tick_ms)
