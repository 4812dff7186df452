"""Selects the frames that represent a video: its scenes, and one poster frame."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engine.decoding.decoder import (
    THUMBNAIL_SIDE,
    DecodedPhoto,
    Pixels,
    build_decoded_photo,
    check_content_hash,
    resize_for_model,
)
from engine.video.records import Scene
lazy from engine.video.frame_conversion import convert_frame
lazy from engine.video.reader import VideoReader, open_video

#: The sample count grows with the square root of the duration, and reaches this at 17 minutes.
MAX_SAMPLE_COUNT = 96
_SAMPLES_PER_ROOT_SECOND = 3
#: Keyframes up to this many sampling intervals apart are used alone.
_MAX_GAP_INTERVALS = 2
_MIN_GAP_MS = 2000
#: After 3,000 frames of 1080p, a reader decodes only keyframes, to stay within the pool's timeout.
MAX_DECODED_PIXELS = 3000 * 1920 * 1080
#: The candidate positions of the poster frame. The first one that is not blank is used.
_POSTER_POSITIONS = (0.3, 0.5, 0.7, 0.1, 0.9)
_MAX_POSTER_OFFSET_MS = 3000

# Frames are compared on a grid whose cells average out noise, and still show a small subject.
_GRID_SIZE = (24, 24)
_MAX_BLANK_RANGE = 8
_MAX_IDENTICAL_DIFFERENCE = 12


@dataclass(frozen=True, slots=True)
class DecodedVideo:
    """`pixels` has the model's input for each of `scenes`, of which there is at least one."""

    poster: DecodedPhoto
    scenes: list[Scene]
    pixels: list[Pixels]


def compute_sample_count(duration_ms: int) -> int:
    count = round(_SAMPLES_PER_ROOT_SECOND * math.sqrt(duration_ms / 1000))
    return min(max(count, 2), MAX_SAMPLE_COUNT)


def decode_video(path: str, size: int, expected_hash: str | None = None) -> DecodedVideo:
    """Sample `path` at the model's input `size`. Raise as `decode_photo` does.

    A near-identical frame extends the previous scene, and a blank frame ends it.
    """
    check_content_hash(path, expected_hash)
    with open_video(path) as reader:
        poster_ms, poster_image = _select_poster(reader, size, THUMBNAIL_SIDE)
        scenes: list[Scene] = []
        pixels: list[Pixels] = []
        scene_grid = None
        for time_ms, image in _read_samples(path, reader, size):
            grid = _compute_grid(image)
            if scene_grid is not None:
                if np.abs(grid - scene_grid).max() <= _MAX_IDENTICAL_DIFFERENCE:
                    continue
                scenes[-1] = Scene(scenes[-1].start_ms, time_ms)
            scene_grid = None if _is_blank(grid) else grid
            if scene_grid is not None:
                scenes.append(Scene(time_ms, max(reader.duration_ms, time_ms + 1)))
                pixels.append(np.array(resize_for_model(image, size)))
        if not scenes:
            scenes.append(Scene(poster_ms, max(reader.duration_ms, poster_ms + 1)))
            pixels.append(np.array(resize_for_model(poster_image, size)))
        return DecodedVideo(build_decoded_photo(poster_image, size, True), scenes, pixels)


def decode_still(
    path: str, time_ms: int | None, min_short_side: int, min_long_side: int
) -> Image.Image:
    """Return the frame at `time_ms`, or the poster frame if it is None, as `open_upright` does."""
    sides = min_short_side, max(min_long_side, THUMBNAIL_SIDE)
    with open_video(path) as reader:
        if time_ms is None:
            return _select_poster(reader, *sides)[1]
        return convert_frame(reader.stream, reader.decode_frame(time_ms), *sides)


def _select_poster(
    reader: VideoReader, min_short_side: int, min_long_side: int
) -> tuple[int, Image.Image]:
    """Return the time and image of a frame that is not blank, if a candidate is not."""
    positions_ms = [round(position * reader.duration_ms) for position in _POSTER_POSITIONS]

    def iter_candidate_times() -> Iterator[int]:
        keyframe_times = []
        for position_ms in positions_ms:
            keyframe_ms = reader.find_keyframe(position_ms)
            if keyframe_ms is not None and keyframe_ms not in keyframe_times:
                keyframe_times.append(keyframe_ms)
                yield keyframe_ms
        # A short clip that fades in has one keyframe, which is black.
        yield min(reader.duration_ms // 2, _MAX_POSTER_OFFSET_MS)

    candidate = None
    for candidate_ms in iter_candidate_times():
        for time_ms, frame in reader.decode_frames([candidate_ms]):
            candidate = time_ms, convert_frame(reader.stream, frame, min_short_side, min_long_side)
            if not _is_blank(_compute_grid(candidate[1])):
                return candidate
    return candidate or (
        0,
        convert_frame(reader.stream, reader.decode_frame(0), min_short_side, min_long_side),
    )


def _read_samples(path: str, reader: VideoReader, size: int) -> list[tuple[int, Image.Image]]:
    """Return the sampled frames in order. A keyframe uses one core, so two readers share them."""

    def decode_with_new_reader(runs: list[list[int]]) -> dict[int, Image.Image]:
        with open_video(path) as second_reader:
            return _decode_runs(second_reader, runs, size)

    runs = _plan_runs(reader)
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(decode_with_new_reader, runs[1::2]) if runs[1:] else None
        images = _decode_runs(reader, runs[::2], size) | (future.result() if future else {})
    return sorted(images.items())


def _plan_runs(reader: VideoReader) -> list[list[int]]:
    """Return the times of evenly spaced keyframes, each with further times if the next is far."""
    duration_ms = reader.duration_ms
    sample_count = compute_sample_count(duration_ms)
    interval_ms = duration_ms / (sample_count - 1)
    max_gap_ms = max(_MIN_GAP_MS, _MAX_GAP_INTERVALS * duration_ms / sample_count)
    found_times = {reader.find_keyframe(round(i * interval_ms)) for i in range(sample_count)}
    keyframe_times = sorted(time_ms for time_ms in found_times if time_ms is not None)
    runs, spare_count = [], MAX_SAMPLE_COUNT - len(keyframe_times)
    for start_ms, end_ms in pairwise([*keyframe_times, duration_ms]):
        count = min(max(1, math.ceil((end_ms - start_ms) / max_gap_ms)), 1 + spare_count)
        spare_count -= count - 1
        runs.append([start_ms + i * (end_ms - start_ms) // count for i in range(count)])
    return runs


def _decode_runs(reader: VideoReader, runs: list[list[int]], size: int) -> dict[int, Image.Image]:
    """Return the frames of `runs` by their own times."""
    codec, images = reader.stream.cctx, {}
    max_packet_count = MAX_DECODED_PIXELS // max(1, codec.width * codec.height)
    for times_ms in runs:
        for time_ms, frame in reader.decode_frames(times_ms):
            images[time_ms] = convert_frame(reader.stream, frame, size, THUMBNAIL_SIDE)
            if reader.decoded_packet_count > max_packet_count:
                break
    return images


def _compute_grid(image: Image.Image) -> NDArray[np.int16]:
    return np.asarray(image.resize(_GRID_SIZE, Image.Resampling.BOX), np.int16)


def _is_blank(grid: NDArray[np.int16]) -> bool:
    return bool(np.ptp(grid, axis=(0, 1)).max() <= _MAX_BLANK_RANGE)
