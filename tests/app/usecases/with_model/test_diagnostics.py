import pytest

from app.usecases.maintenance import diagnostics
from app.usecases.maintenance.diagnostics import GpuInfo, diagnose_driver
from engine.records import DeviceReport


@pytest.fixture(autouse=True)
def use_shared_worker(worker, monkeypatch):
    monkeypatch.setattr(diagnostics, "WorkerClient", lambda directories: worker)


def test_healthy_library(tagwright, tagged_directory):
    out = tagwright("doctor").out
    assert all(word in out for word in ("Device", "Driver", "Disk use", "tiny", "integrity ok, 32"))
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert {"Image tower works", "Text tower works", "Training step works"} <= set(lines)


def test_damaged_catalog_is_reported_and_not_modified(tagwright, directories):
    directories.catalog.write_bytes(b"not a database" * 100)
    out = tagwright("doctor", code=1).out
    assert "tagwright restore" in out and "Device" in out
    assert directories.catalog.read_bytes() == b"not a database" * 100


def test_damaged_weights_are_reported(tagwright, tiny_model):
    broken_directory = tiny_model.with_name("tiny-tpoq").rename(tiny_model.with_name("broken"))
    tagwright("models", "use", "broken")
    (broken_directory / "head.safetensors").write_bytes(b"")
    assert "models rollback" in tagwright("doctor", code=1).out


@pytest.mark.parametrize(
    ("cuda_build", "cuda_usable", "gpu", "remedy"),
    [
        (None, False, None, None),
        ("13.0", True, GpuInfo("RTX", "580"), None),
        (None, False, GpuInfo("RTX", "580"), "CUDA build of torch"),
        ("13.0", False, GpuInfo("RTX", "470"), "Update NVIDIA's driver"),
        ("13.0", False, GpuInfo("RTX", None), "Install NVIDIA's driver"),
    ],
)
def test_unusable_gpu_has_a_remedy(monkeypatch, cuda_build, cuda_usable, gpu, remedy):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    diagnostic = diagnose_driver(
        DeviceReport("cpu", "any", "float32", "2.9", cuda_build, cuda_usable), gpu
    )
    assert remedy in diagnostic.remedy if remedy else diagnostic.remedy is None
