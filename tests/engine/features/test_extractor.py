"""GPU failures are simulated with a backbone that ignores its device."""

import numpy as np
import pytest
import torch
from torch import nn

from engine.errors import TagwrightError
from engine.features.extractor import FeatureExtractor, dequantize_features
from engine.inference.devices import Device, select_device

GPU = Device(torch.device("mps"), torch.float16)
PHOTOS = [np.full((224, 224, 3), 10 * (shade + 1), np.uint8) for shade in range(8)]


class MeanBrightness(nn.Module):
    def to(self, *_):
        return self

    def forward(self, pixels):
        return pixels.mean(dim=(1, 2, 3)).view(-1, 1, 1) * 255


def create_extractor(monkeypatch, on_gpu_batch):
    forward, cpu = FeatureExtractor._forward, select_device("cpu")

    def forward_on_cpu(self, backbone, device, photos):
        if device is GPU:
            on_gpu_batch(len(photos))
        return forward(self, backbone, cpu, photos)

    monkeypatch.setattr(FeatureExtractor, "_forward", forward_on_cpu)
    return FeatureExtractor(MeanBrightness, 224, GPU)


def assert_extracts_all_photos(extractor):
    actual = dequantize_features(extractor.submit(PHOTOS).result()).flatten().round().tolist()
    assert actual == [10, 20, 30, 40, 50, 60, 70, 80]


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("out of memory"),
        RuntimeError("MPS backend out of memory (MPS allocated: 8.9 GB, max allowed: 9.07 GB)."),
    ],
)
def test_out_of_memory_reduces_batch_size(monkeypatch, error):
    def raise_above_two(count):
        if count > 2:
            raise error

    extractor = create_extractor(monkeypatch, raise_above_two)
    assert_extracts_all_photos(extractor)
    assert (extractor.batch_size, extractor.warnings) == (2, [])


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("no memory"), RuntimeError("no driver")])
def test_gpu_error_falls_back_to_cpu_with_warning(monkeypatch, error):
    def raise_error(_):
        raise error

    extractor = create_extractor(monkeypatch, raise_error)
    assert_extracts_all_photos(extractor)
    assert extractor.warnings == [
        f"Feature extraction failed on the GPU ({error}). Continuing on the CPU, which is slower."
    ]


def test_wrong_gpu_features_are_never_returned(monkeypatch):
    forward, cpu = FeatureExtractor._forward, select_device("cpu")

    def forward_darker(self, backbone, device, photos):
        return forward(self, backbone, cpu, [p // 2 for p in photos] if device is GPU else photos)

    monkeypatch.setattr(FeatureExtractor, "_forward", forward_darker)
    extractor = FeatureExtractor(MeanBrightness, 224, GPU)
    assert_extracts_all_photos(extractor)
    [warning] = extractor.warnings
    assert "differs from the CPU's by 50.0%" in warning


@pytest.mark.parametrize(("device", "expected_count"), [(GPU, 2), (select_device("cpu"), 1)])
def test_only_a_gpu_is_verified_and_only_once(monkeypatch, device, expected_count):
    create_extractor(monkeypatch, lambda _: None)
    backbones = []
    extractor = FeatureExtractor(
        lambda: backbones.append(MeanBrightness()) or backbones[-1], 224, device
    )
    for _ in range(2):
        assert_extracts_all_photos(extractor)
    assert (len(backbones), extractor.warnings) == (expected_count, [])


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_cuda_initialization_error_falls_back_to_cpu():
    extractor = FeatureExtractor(MeanBrightness, 224, Device(torch.device("cuda"), torch.float16))
    assert_extracts_all_photos(extractor)
    assert len(extractor.warnings) == 1
    with pytest.raises(TagwrightError, match="no CUDA device"):
        select_device("cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_output_matches_expected_features():
    extractor = FeatureExtractor(MeanBrightness, 224, select_device("cuda"))
    assert_extracts_all_photos(extractor)
    assert extractor.warnings == []
