"""Measures the video targets with the real model: `python -m benchmarks.speed.videos`.

The clips are H.264 at 1080p and 30 frames a second, and pan over photos of VOC's test split. The
time is that of a scan and of tagging, with the model already loaded.
"""

import argparse
import csv
import multiprocessing
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import psutil
from PIL import Image

from app.directories import AppDirectories
from app.usecases.browsing.queries import get_photo_ids_at
from app.usecases.browsing.video_scenes import get_video_scenes
from app.usecases.library import Library, open_library
from app.usecases.tagging.tag_photos import tag_photos
from engine.decoding.header import read_header
from engine.events import run_job
from engine.video.sampling import decode_video

WIDTH, HEIGHT, RATE, SCENE_SECONDS = 1920, 1080, 30, 4
#: Pixels per frame.
PAN_SPEED = 2
MAIN_TAGS = ("dog", "train", "horse")


def write_clip(path: Path, photos: Sequence[Path], keyframe_interval: int) -> Path:
    """Write one scene for each of `photos`, unless `path` exists."""
    if path.exists():
        return path
    frame_count = SCENE_SECONDS * RATE
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "sc_threshold": "0", "g": str(keyframe_interval)}
        stream = container.add_stream("libx264", rate=RATE, options=options)
        stream.cctx.width, stream.cctx.height, stream.cctx.bit_rate = WIDTH, HEIGHT, 12_000_000
        for photo in photos:
            image = Image.open(photo).convert("RGB")
            image = image.resize((WIDTH + PAN_SPEED * frame_count, HEIGHT))
            for left in range(0, PAN_SPEED * frame_count, PAN_SPEED):
                frame = av.VideoFrame.from_image(image.crop((left, 0, left + WIDTH, HEIGHT)))
                container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def repeat_clip(source: Path, path: Path, count: int) -> Path:
    """Write `count` repetitions of `source` without encoding them again."""
    with av.open(str(source)) as reader, av.open(str(path), "w") as writer:
        input_stream = reader.streams.video[0]
        stream = writer.add_stream_from_template(input_stream)
        for index in range(count):
            reader.seek(0)
            offset = index * (input_stream.duration or 0)
            for packet in reader.demux(input_stream):
                if packet.pts is not None and packet.dts is not None:
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = stream
                    writer.mux(packet)
    return path


def measure_decoding(path: Path) -> str:
    """Run this in a new process, whose peak memory is then the decoder's. Needs Linux."""
    process = psutil.Process()
    read_header(str(path))
    start_bytes = process.io_counters().read_chars
    read_header(str(path))
    read_bytes, start_time = process.io_counters().read_chars - start_bytes, time.process_time()
    scene_count = len(decode_video(str(path), 224).scenes)
    seconds = time.process_time() - start_time
    peak_kilobytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return (
        f"{path.stat().st_size / 1e6:,.0f} MB, of which a scan reads {read_bytes / 1e6:.1f}; "
        f"{scene_count} scenes, decoded in {seconds:.1f} s of CPU and {peak_kilobytes / 1e3:.0f} MB"
    )


def time_tagging(library: Library, path: Path) -> float:
    start_time = time.perf_counter()
    assert run_job(tag_photos(library, [path])).tagged_count == 1
    return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--clips", type=Path, help="keep the encoded clips in this directory")
    parser.add_argument("--minutes", type=int, default=80, help="the duration of the long clip")
    options = parser.parse_args()
    with (options.data / "voc" / "test.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    photos = [options.data / "voc" / row["path"] for row in rows]
    main_photos = [photos[[row["tags"] for row in rows].index(tag)] for tag in MAIN_TAGS]
    with tempfile.TemporaryDirectory() as name:
        directories, clips = (
            AppDirectories.from_home(Path(name, "home")),
            options.clips or Path(name),
        )
        directories.data.mkdir()
        clips.mkdir(exist_ok=True)
        if (downloaded := AppDirectories.from_environment().backbones).exists():
            directories.backbones.symlink_to(downloaded)
        short = write_clip(clips / "three-scenes.mp4", main_photos, 250)
        dense = write_clip(clips / "dense.mp4", photos[:2], RATE)
        sparse = write_clip(clips / "sparse.mp4", photos[:2], 2 * SCENE_SECONDS * RATE)
        long_count = options.minutes * 60 // (2 * SCENE_SECONDS)
        cases = {
            "64 s, a keyframe each second": repeat_clip(dense, Path(name, "a.mp4"), 8),
            "64 s, a keyframe in 8 s": repeat_clip(sparse, Path(name, "b.mp4"), 8),
            f"{options.minutes} min": repeat_clip(dense, Path(name, "c.mp4"), long_count),
        }
        with open_library(directories) as library:
            time_tagging(library, short)
            print(f"Three scenes of {', '.join(MAIN_TAGS)}:")
            for scene in get_video_scenes(library, *get_photo_ids_at(library, [short])).scenes:
                print(f"  {scene.start_ms / 1000:4.1f} s  {', '.join(scene.tag_names)}")
            for title, path in cases.items():
                seconds = time_tagging(library, path)
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
                    details = executor.submit(measure_decoding, path).result()
                print(f"{title}: tagged in {seconds:.1f} s. {details}", flush=True)


if __name__ == "__main__":
    main()
