import struct

import pytest
from PIL import Image, PngImagePlugin

from app.files.decoder_tasks import read_camera_details
from app.files.keywords.interpretation import interpret_carriers
from app.files.metadata.reader import read_file_metadata
from tests.fixtures.images import CAPTURE_TIME, make_exif, make_xmp, save_dng, save_image


def get_embedded_keywords(metadata):
    return interpret_carriers(metadata.keywords)["file"].get_keywords()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "heic", "tif", "jxl", "dng"])
def test_keywords_and_capture_time_are_read_from_every_format(tmp_path, suffix):
    path, packet = tmp_path / f"a.{suffix}", make_xmp("Žofie", paths=["Places|图片"])
    options = {"xmp": packet, "capture_time": CAPTURE_TIME}
    if suffix == "png":
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", packet.decode())
    elif suffix == "tif":
        options = {"tiffinfo": {700: packet, 36867: CAPTURE_TIME}}
    elif suffix == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    elif suffix == "jxl":
        pytest.importorskip("pillow_jxl")
        options["compress_metadata"] = True
    if suffix == "dng":
        save_dng(path, 1, CAPTURE_TIME, packet=packet)
    else:
        save_image(path, 1, **options)
    metadata = read_file_metadata(str(path))
    assert get_embedded_keywords(metadata) == [("Places", "图片"), ("Žofie",)]
    assert (metadata.capture_time, metadata.width, metadata.height) == (
        "2024-05-17T12:00:00",
        96,
        72,
    )


def test_metadata_is_read_from_a_cr3_of_an_unknown_camera(tmp_path):
    def make_box(box_type, body):
        return struct.pack(">I4s", len(body) + 8, box_type) + body

    exif = Image.Exif()
    exif.update({36867: CAPTURE_TIME, 40962: 6000, 40963: 4000})
    canon_payload = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48") + make_box(
        b"CMT2", exif.tobytes()[6:]
    )
    (tmp_path / "a.cr3").write_bytes(
        make_box(b"ftyp", b"crx \0\0\0\1crx isom")
        + make_box(b"moov", make_box(b"uuid", canon_payload))
        + make_box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + make_xmp("Dog"))
        + make_box(b"mdat", bytes(1000))
    )
    metadata = read_file_metadata(str(tmp_path / "a.cr3"))
    assert (get_embedded_keywords(metadata), metadata.capture_time) == (
        [("Dog",)],
        "2024-05-17T12:00:00",
    )
    assert "known camera" in metadata.decode_error


@pytest.mark.parametrize(
    ("exif_value", "expected"),
    [
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
        ("2024-05-17T12:00+02:00", "2024-05-17T12:00:00"),
        ("2024/05/17 12:00:09\0", "2024-05-17T12:00:09"),
    ],
)
def test_capture_time_variants_are_parsed(tmp_path, exif_value, expected):
    assert (
        read_file_metadata(
            str(save_image(tmp_path / "a.jpg", 1, exif=make_exif(exif_value)))
        ).capture_time
        == expected
    )


@pytest.mark.parametrize(
    ("character_set", "expected"), [(b"\x1b%G", [("Dog",), ("Café",)]), (b"", [("Dog",)])]
)
def test_non_ascii_iptc_is_merged_with_xmp_only_if_declared_utf8(tmp_path, character_set, expected):
    def make_dataset(record, dataset, value):
        return struct.pack(">BBBH", 0x1C, record, dataset, len(value)) + value

    iptc = make_dataset(1, 90, character_set) if character_set else b""
    iptc += make_dataset(2, 25, "Café".encode())
    payload = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(iptc).to_bytes(4) + iptc
    app13_segment = b"\xff\xed" + (len(payload) + 2).to_bytes(2) + payload
    path = save_image(tmp_path / "a.jpg", 1, xmp=make_xmp("Dog"))
    jpeg = path.read_bytes()
    path.write_bytes(jpeg[:2] + app13_segment + jpeg[2:])
    assert get_embedded_keywords(read_file_metadata(str(path))) == expected


def test_camera_details_are_formatted(shared_data):
    assert dict(read_camera_details(str(shared_data / "real-files/20240128_185808.JPG"))) == {
        "Camera": "NIKON Z 30",
        "Lens": "NIKKOR Z DX 16-50mm f/3.5-6.3 VR",
        "Focal length": "25 mm",
        "Exposure": "1/25 s, f/4.2, ISO 25600",
    }
    assert read_camera_details(str(shared_data / "real-files/chi.gif")) == []
