import numpy as np
import pytest
from PIL import Image

from engine.decoding.decoder import decode_photo, open_upright
from engine.video import sampling
from engine.video.records import Scene
from engine.video.sampling import MAX_SAMPLE_COUNT, decode_video
from tests.fixtures.videos import create_frame, write_video

THREE_SCENES = [("red", 4), ("green", 4), ("blue", 4)]
BLACK = Image.new("RGB", (96, 64))


def get_color(pixels):
    return ("red", "green", "blue")[np.asarray(pixels).mean(axis=(0, 1)).argmax()]


@pytest.mark.parametrize("keyframe_interval", [12, 600])
@pytest.mark.parametrize(
    "extension", ["mp4", "MOV", "m4v", "mkv", "webm", "avi", "MTS", "3gp", "mpg"]
)
def test_each_scene_is_sampled_once(tmp_path, extension, keyframe_interval):
    path = str(write_video(tmp_path / f"a.{extension}", THREE_SCENES, 25, keyframe_interval))
    video = decode_video(path, 32)
    assert list(map(get_color, video.pixels)) == ["red", "green", "blue"]
    # A program stream has one timestamp per 2 KB, which is a second of this clip.
    assert video.scenes[-1].end_ms == pytest.approx(12_000, abs=1000 if extension == "mpg" else 100)
    for index, (scene, pixels) in enumerate(zip(video.scenes, video.pixels, strict=True)):
        assert 4000 * index <= scene.start_ms < 4000 * index + 2600
        assert np.array_equal(decode_photo(path, 32, time_ms=scene.start_ms).pixels, pixels)
    assert np.array_equal(decode_photo(path, 32).pixels, video.poster.pixels)


def test_blank_frames_belong_to_no_scene(tmp_path):
    path = write_video(tmp_path / "a.mp4", [(BLACK, 2), ("red", 1), (BLACK, 2), ("blue", 1)])
    video = decode_video(str(path), 32)
    assert video.scenes == [Scene(2000, 3000), Scene(5000, 6000)]
    assert video.poster.pixels.max() > 150


def test_poster_of_a_fade_in_with_one_keyframe_is_not_blank(tmp_path):
    path = write_video(tmp_path / "a.mp4", [(BLACK, 1), ("green", 3)], keyframe_interval=100)
    assert np.asarray(open_upright(str(path)))[..., 1].mean() > 150


def test_blank_video_has_one_scene(tmp_path):
    assert len(decode_video(str(write_video(tmp_path / "a.mp4", [(BLACK, 3)])), 32).scenes) == 1


def test_small_subject_starts_a_scene(tmp_path):
    with_subject = create_frame("green")
    with_subject.paste((0, 0, 0), (40, 28, 46, 34))
    path = write_video(tmp_path / "a.mp4", [("green", 3), (with_subject, 3)])
    assert decode_video(str(path), 32).scenes == [Scene(0, 3000), Scene(3000, 6000)]


def test_sample_count_is_capped(tmp_path):
    scenes = [(create_frame("red", seed, (32, 32)), 10) for seed in range(200)]
    video = decode_video(str(write_video(tmp_path / "a.mp4", scenes, rate=1)), 32)
    assert len(video.scenes) == MAX_SAMPLE_COUNT
    assert video.scenes[-1].start_ms >= 1_990_000


def test_only_keyframes_are_decoded_past_the_pixel_limit(tmp_path, monkeypatch):
    scenes = [(create_frame("red", seed), 1) for seed in range(40)]
    path = str(write_video(tmp_path / "a.mp4", scenes, keyframe_interval=50))
    assert len(decode_video(path, 32).scenes) == 12
    monkeypatch.setattr(sampling, "MAX_DECODED_PIXELS", 0)
    assert [scene.start_ms for scene in decode_video(path, 32).scenes] == [
        0,
        10_000,
        20_000,
        30_000,
    ]
