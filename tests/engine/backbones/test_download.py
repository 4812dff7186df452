"""Downloads from a mock hub on the loopback address."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

from engine.backbones import download
from engine.backbones.families import TOKENIZER_FILE, WEIGHTS_FILE
from engine.errors import TagwrightError
from engine.events import run_job
from engine.hub import transfer
from engine.hub.verification import Checksum, find_integrity_error
from engine.models.config import BackboneSpec
from tests.fixtures.mock_hub import HubHandler, Reply, SocksHandler, run_server

PINNED = BackboneSpec(kind="timm", source="tests/pinned", size=64)
UNPINNED = BackboneSpec(kind="timm", source="tests/unpinned", size=64)
BODY = safetensors.numpy.save({"weight": np.arange(750_000, dtype=np.float32)})
CORRUPT_BODY = BODY[:500] + bytes(100) + BODY[600:]
SHA256 = hashlib.sha256(BODY).hexdigest()
PINNED_PATH = "/tests/pinned/resolve/abc123/model.safetensors"
parametrize_spec = pytest.mark.parametrize("spec", [PINNED, UNPINNED], ids=["pinned", "unpinned"])


@pytest.fixture
def hub(monkeypatch):
    """The mock hub. Its `sleeps` lists the delays that the download would have waited for."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "HF_TOKEN":
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "unused.invalid")  # Overrides the system's proxy settings.
    monkeypatch.setitem(download.REVISIONS, PINNED.source, "abc123")
    checksum = Checksum(SHA256, len(BODY))
    monkeypatch.setitem(download.CHECKSUMS, (PINNED.source, WEIGHTS_FILE), checksum)
    with run_server(HubHandler, BODY) as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        server.sleeps = []
        monkeypatch.setattr(transfer, "sleep", server.sleeps.append)
        yield server


def fetch_weights(root, spec=PINNED):
    return (run_job(download.fetch_backbone(root, spec)) / WEIGHTS_FILE).read_bytes()


def get_header_values(server, name):
    return [headers[name] for _, headers in server.requests]


def test_progress_has_the_size_and_the_file_is_requested_once(hub, tmp_path):
    hub.replies = [Reply(send_length=False)]
    progress = list(download.fetch_backbone(tmp_path, PINNED))
    assert "3 MB" in progress[0].label
    assert (progress[0].completed, progress[-1].completed, progress[-1].total) == (
        0,
        len(BODY),
        len(BODY),
    )
    assert fetch_weights(tmp_path) == BODY
    assert [path for path, _ in hub.requests] == [PINNED_PATH]


@parametrize_spec
@pytest.mark.parametrize("send_length", [True, False])
@pytest.mark.parametrize("supports_ranges", [True, False])
def test_a_dropped_connection_is_retried(hub, tmp_path, spec, send_length, supports_ranges):
    options = {"send_length": send_length, "supports_ranges": supports_ranges}
    hub.replies = [Reply(drop_after_bytes=1000, **options), Reply(**options)]
    assert fetch_weights(tmp_path, spec) == BODY
    assert get_header_values(hub, "Range") == [None, "bytes=1000-" if spec is PINNED else None]


def test_retries_are_unlimited_while_the_file_grows(hub, tmp_path):
    hub.replies = [Reply(drop_after_bytes=len(BODY) // 10 + 1)]
    assert fetch_weights(tmp_path) == BODY
    assert len(hub.requests) == 10


def test_retries_end_and_the_next_run_resumes(hub, tmp_path):
    hub.replies = [Reply(drop_after_bytes=1000), Reply(503)]
    with pytest.raises(TagwrightError, match=r"Could not download tests/pinned.*503.*Try again"):
        fetch_weights(tmp_path)
    assert sum(hub.sleeps) == 1 + 2 + 4 + 8
    hub.replies = [Reply(body=b"<html>Log in</html>", supports_ranges=False)]
    with pytest.raises(TagwrightError, match="offers 19 bytes"):
        fetch_weights(tmp_path)
    hub.replies = [Reply()]
    assert fetch_weights(tmp_path) == BODY
    assert get_header_values(hub, "Range")[-1] == "bytes=1000-"


@pytest.mark.parametrize(
    ("headers", "expected_delay"),
    [
        ({"Retry-After": "37"}, 37),
        ({"Retry-After": "Thu, 01 Jan 1970 00:01:00 GMT"}, 50),
        ({"RateLimit": '"resolvers";r=0;t=55'}, 55),
        ({"Retry-After": "soon"}, 1),
    ],
)
def test_a_rate_limit_is_waited_out(hub, tmp_path, monkeypatch, headers, expected_delay):
    monkeypatch.setattr("engine.hub.client.time", SimpleNamespace(time=lambda: 10))
    hub.replies = [Reply(429, headers), Reply()]
    assert fetch_weights(tmp_path) == BODY
    assert sum(hub.sleeps) == expected_delay


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(404), "HTTP 404"),
        (Reply(401), "HF_TOKEN"),
        (Reply(429, {"Retry-After": "86400"}), "86,400 s"),
        (Reply(body=CORRUPT_BODY, headers={"ETag": SHA256}), f"expected {SHA256}"),
        (Reply(body=BODY + b"extra", send_length=False), "damaged"),
    ],
)
def test_a_permanent_failure_is_not_retried_and_leaves_no_file(hub, tmp_path, reply, message):
    hub.replies = [reply]
    with pytest.raises(TagwrightError, match=message):
        fetch_weights(tmp_path)
    assert len(hub.requests) == 1
    assert not list(tmp_path.rglob("model.safetensors*"))


@parametrize_spec
@pytest.mark.parametrize("etag", ["f" * 64, f'"{"f" * 64}"', 'W/"5e-17"'])
def test_the_etag_is_ignored(hub, tmp_path, spec, etag):
    hub.replies = [Reply(headers={"ETag": etag})]
    assert fetch_weights(tmp_path, spec) == BODY


@pytest.mark.parametrize(
    "replies",
    [
        [Reply(body=CORRUPT_BODY, drop_after_bytes=1000), Reply()],
        [Reply(drop_after_bytes=1000), Reply(416), Reply()],
    ],
    ids=["corrupt prefix", "range refused"],
)
def test_an_unusable_partial_file_is_replaced(hub, tmp_path, replies):
    hub.replies = list(replies)
    assert fetch_weights(tmp_path) == BODY
    assert get_header_values(hub, "Range") == [None, "bytes=1000-", None]


@pytest.mark.parametrize("body", [CORRUPT_BODY, b"<html>Log in</html>"], ids=["corrupt", "html"])
def test_an_unpinned_file_is_verified(hub, tmp_path, body):
    with run_server(HubHandler, body) as storage:
        declared = {"X-Linked-Etag": f'"{SHA256}"'} if body is CORRUPT_BODY else {}
        hub.replies = [Reply(302, {"Location": storage.url, **declared})]
        with pytest.raises(TagwrightError, match="damaged"):
            fetch_weights(tmp_path, UNPINNED)
        assert not list(tmp_path.rglob("model.safetensors*"))
        storage.body = BODY
        assert fetch_weights(tmp_path, UNPINNED) == BODY


def test_the_token_is_sent_to_the_hub_only(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_example\n")
    with run_server(HubHandler, BODY) as storage:
        hub.replies = [Reply(307, {"Location": "/moved"}), Reply(302, {"Location": storage.url})]
        assert fetch_weights(tmp_path) == BODY
    assert get_header_values(hub, "Authorization") == ["Bearer hf_example"] * 2
    assert get_header_values(storage, "Authorization") == [None]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("HF_TOKEN", "hf_secret\nx", "HF_TOKEN contains"),
        ("all_proxy", "socks4://user:secret@127.0.0.1:{port}", "Unknown scheme for proxy"),
    ],
)
def test_a_bad_setting_is_named_without_its_secret(
    hub, tmp_path, monkeypatch, name, value, message
):
    monkeypatch.setenv(name, value.format(port=hub.port))
    with pytest.raises(TagwrightError, match=message) as error:
        fetch_weights(tmp_path)
    assert "secret" not in str(error.value)
    assert hub.requests == hub.sleeps == []


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_an_http_proxy_is_used_except_for_no_proxy_hosts(hub, tmp_path, monkeypatch, scheme):
    with run_server(HubHandler, BODY) as proxy:
        monkeypatch.setenv("http_proxy", f"{scheme}127.0.0.1:{proxy.port}")
        assert fetch_weights(tmp_path / "proxied") == BODY
        assert hub.requests == []
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert fetch_weights(tmp_path / "direct") == BODY
    assert [path for path, _ in proxy.requests] == [hub.url + PINNED_PATH]


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy_is_used(hub, tmp_path, monkeypatch, scheme):
    with run_server(SocksHandler) as proxy:
        monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{proxy.port}/")
        assert fetch_weights(tmp_path) == BODY
    assert proxy.requests == [hub.port]


def test_offline_mode_sends_no_request(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(TagwrightError, match="HF_HUB_OFFLINE"):
        fetch_weights(tmp_path)
    assert hub.requests == []


def test_a_second_download_waits_and_resumes_a_cancelled_one(hub, tmp_path):
    first, second = (download.fetch_backbone(tmp_path, PINNED) for _ in range(2))
    offset = next(progress.completed for progress in first if progress.completed)
    assert "Waiting" in next(second).label
    first.close()
    assert (run_job(second) / WEIGHTS_FILE).read_bytes() == BODY
    assert get_header_values(hub, "Range") == [None, f"bytes={offset}-"]


def test_a_new_process_uses_hf_endpoint_and_sends_no_telemetry(hub, tmp_path):
    script = (
        "import pathlib, sys; from engine.hub.transfer import download_file; "
        "list(download_file('a/b', None, 'model.safetensors', None, pathlib.Path(sys.argv[1])))"
    )
    environment = {name: value for name, value in os.environ.items() if "HF_" not in name}
    subprocess.run(
        [sys.executable, "-c", script, tmp_path / "weights"],
        env=environment | {"HF_ENDPOINT": f"{hub.url}/mirror/"},
        cwd=Path(download.__file__).parents[1],
        check=True,
    )
    ((path, headers),) = hub.requests
    assert path == "/mirror/a/b/resolve/main/model.safetensors"
    assert set(headers) == {"Host", "Accept", "Accept-Encoding", "Connection", "User-Agent"}
    assert headers["User-Agent"] == "tagwright"
    assert (tmp_path / "weights").read_bytes() == BODY


def test_the_pinned_checksums_match_the_published_files(real_backbone):
    for name in (TOKENIZER_FILE, WEIGHTS_FILE):
        checksum = download.CHECKSUMS["google/siglip2-base-patch16-224", name]
        assert (real_backbone / name).stat().st_size == checksum.size
        assert find_integrity_error(real_backbone / name, name, checksum.sha256) is None
