import os
import struct
from fractions import Fraction

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from engine.decoding.decoder import open_upright
from engine.decoding.errors import UnreadablePhotoError
from engine.decoding.header import compute_content_hash, read_header
from tests.fixtures.videos import create_frame, write_audio, write_video


@pytest.mark.parametrize(
    ("degrees", "is_mirrored", "transpose"),
    [
        (90, False, Image.Transpose.ROTATE_90),
        (180, False, Image.Transpose.ROTATE_180),
        (-90, False, Image.Transpose.ROTATE_270),
        (0, True, Image.Transpose.FLIP_LEFT_RIGHT),
        (90, True, Image.Transpose.TRANSVERSE),
        (-90, True, Image.Transpose.TRANSPOSE),
    ],
)
def test_display_matrix_is_applied(tmp_path, degrees, is_mirrored, transpose):
    image = create_frame("blue")
    image.paste((250, 250, 250), (0, 0, 40, 24))
    path = write_video(
        tmp_path / "a.mp4",
        [(image, 1)],
        configure=lambda stream: stream.set_display_rotation(degrees, hflip=is_mirrored),
    )
    header, expected = read_header(str(path)), image.transpose(transpose)
    assert (header.width, header.height, header.duration) == (*expected.size, 1)
    assert np.abs(np.asarray(open_upright(str(path)), int) - expected).mean() < 5


def test_pixel_aspect_ratio_is_applied(tmp_path):
    def configure(stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    path = str(write_video(tmp_path / "a.mts", [("red", 1)], configure=configure))
    assert read_header(path).width == open_upright(path).width == 128


# The signals of black, 18% gray, reference white and 1,000 cd/m², from ITU-R BT.2408.
@pytest.mark.parametrize(
    ("transfer", "signals"), [(16, (0, 0.38, 0.58, 0.75)), (18, (0, 0.38, 0.75, 1))]
)
def test_hdr_is_tone_mapped(tmp_path, transfer, signals):
    def configure(stream):
        stream.cctx.color_trc, stream.cctx.color_primaries = transfer, 9

    bands = np.array([[round(255 * signal) for signal in signals]], np.uint8)
    image = Image.fromarray(bands).resize((96, 64), Image.Resampling.NEAREST).convert("RGB")
    path = write_video(tmp_path / "a.mp4", [(image, 1)], configure=configure)
    black, gray, white, peak = np.asarray(open_upright(str(path)))[32, 12::24, 1].tolist()
    assert black < 5 and 105 < gray < 125 and 200 < white < 225 and peak > 245


def test_hash_ignores_metadata_but_not_content_or_rotation(tmp_path):
    def compute_hash(name, color, **options):
        return read_header(str(write_video(tmp_path / name, [(color, 1)], **options))).content_hash

    expected = compute_hash("a.mp4", "red")
    assert compute_content_hash(str(tmp_path / "a.mp4")) == expected
    assert compute_hash("b.mp4", "red", metadata={"title": "A"}, movflags="+faststart") == expected
    assert compute_hash("c.mp4", "blue") != expected
    rotated = compute_hash("d.mp4", "red", configure=lambda item: item.set_display_rotation(90))
    assert rotated != expected


@pytest.mark.skipif(
    os.name != "posix" or psutil.MACOS, reason="needs sparse files and I/O counters"
)
def test_large_file_is_not_read_in_full(tmp_path):
    path = write_video(tmp_path / "a.mp4", [("red", 1)], movflags="+faststart")
    read_header(str(path))
    with path.open("r+b") as file:
        offset = file.read().index(b"mdat") - 4
        file.seek(offset)
        file.write(bytes(4))  # A box of size 0 extends to the end of the file.
        file.truncate(4 << 30)
    start_count = psutil.Process().io_counters().read_chars
    assert read_header(str(path)).duration == 1
    assert psutil.Process().io_counters().read_chars - start_count < 2 << 20


def test_duration_of_a_live_recording(tmp_path):
    path = write_video(tmp_path / "a.webm", [("red", 3)], live="1")
    assert read_header(str(path)).duration == pytest.approx(3, abs=0.21)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mov", {"movflags": "+faststart"}), ("a.mkv", {}), ("a.avi", {})],
)
def test_truncated_file_is_rejected(tmp_path, name, options):
    path = write_video(tmp_path / name, [("red", 2), ("blue", 2)], **options)
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(UnreadablePhotoError, match="cut short"):
        read_header(str(path))


def test_audio_and_unknown_codecs_are_rejected(tmp_path):
    with pytest.raises(UnreadablePhotoError, match="only audio"):
        read_header(str(write_audio(tmp_path / "a.mp4")))
    path = write_video(tmp_path / "b.mkv", [("red", 1)])
    path.write_bytes(path.read_bytes().replace(b"V_MPEG4/ISO/AVC", b"V_UNKNOWN/CODEC"))
    with pytest.raises(UnreadablePhotoError, match="codec is not supported"):
        read_header(str(path))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.mts\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlist_is_not_followed(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.mts", [("red", 1)])
    (tmp_path / "a.mp4").write_text(playlist)
    with pytest.raises(UnreadablePhotoError, match="not in a supported video format"):
        read_header(str(tmp_path / "a.mp4"))


def test_quicktime_reference_is_not_followed(tmp_path):
    """Replace the self-reference with an alias of a copy, whose data has the same offsets."""
    data = bytearray(write_video(tmp_path / "other.mov", [("red", 1)]).read_bytes())
    path_field = b"Disk:other.mov"
    record = bytes(10) + b"\4Disk".ljust(40, b"\0") + b"\x09other.mov".ljust(80, b"\0")
    record += struct.pack(">HH16xHH", 1, 1, 2, len(path_field)) + path_field + b"\xff\xff\0\0"
    offset = data.rindex(b"url ") - 4
    data[offset : offset + 12] = struct.pack(">I4sI", 12 + len(record), b"alis", 0) + record
    for box_type in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        start = data.rindex(box_type, 0, offset) - 4
        struct.pack_into(">I", data, start, int.from_bytes(data[start : start + 4]) + len(record))
    (path := tmp_path / "reference.mov").write_bytes(data)
    with av.open(str(path), container_options={"enable_drefs": "1"}) as container:
        assert len(list(container.decode(video=0))) == 5
    with pytest.raises(UnreadablePhotoError, match="stored in another file"):
        read_header(str(path))


def test_embedded_xmp_is_read(tmp_path):
    path, packet = write_video(tmp_path / "a.mp4", [("red", 1)]), "<x>Zürich</x>".encode()
    expected_hash = compute_content_hash(str(path))
    box = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + packet
    path.write_bytes(path.read_bytes() + (4 + len(box)).to_bytes(4) + box)
    header = read_header(str(path))
    assert (header.xmp, header.content_hash) == (packet, expected_hash)
