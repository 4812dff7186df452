"""An unsupported GPU is simulated by a backend that reports a device which does not exist."""

import pytest
import torch
from torch import nn

from app.usecases.maintenance.diagnostics import GpuInfo, diagnose_driver
from engine.errors import TagwrightError
from engine.features.extractor import FeatureExtractor
from engine.inference.devices import probe_device, select_device


@pytest.fixture(params=["cuda", "mps"])
def unsupported_gpu(request, monkeypatch):
    if torch.cuda.is_available() or torch.backends.mps.is_available():
        pytest.skip("needs a machine without a GPU")
    backend = torch.cuda if request.param == "cuda" else torch.backends.mps
    monkeypatch.setattr(backend, "is_available", lambda: True)
    return request.param


def test_a_working_device_passes_the_probe():
    assert probe_device(select_device("cpu")) is None


def test_auto_falls_back_to_the_cpu_and_reports_the_cause(unsupported_gpu):
    device = select_device("auto")
    report = device.get_report()
    assert (report.kind, report.cuda_usable) == ("cpu", False)
    assert device.int8 == select_device("cpu").int8
    (warning,) = FeatureExtractor(nn.Identity, 224, device).warnings
    assert report.probe_error in warning
    assert "cannot use this card" in diagnose_driver(report, GpuInfo("GTX 1060", "580")).text


def test_an_explicit_device_that_fails_the_probe_is_an_error(unsupported_gpu):
    with pytest.raises(TagwrightError, match="cannot run a test kernel"):
        select_device(unsupported_gpu)
