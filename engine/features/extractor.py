"""Runs a backbone over batches of decoded photos, with a fallback from the GPU to the CPU."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from engine.backbones.quantization import quantize_backbone
from engine.decoding.decoder import Pixels
from engine.features.cache import QuantizedFeatures
from engine.inference.devices import (
    CPU,
    Device,
    check_agreement,
    format_fallback,
    get_core_count,
    is_out_of_memory,
    select_device,
    set_thread_count,
)
from engine.records import format_error

#: The batch size per core, in pixels. Small batches keep activations in the CPU cache and deliver
#: the first tags early.
CPU_BATCH_PIXELS = 4 * 224 * 224
GPU_BATCH_PIXELS = 128 * 224 * 224
#: An upper bound on float16 activation memory, used to fit a batch to the free memory.
GPU_BYTES_PER_PIXEL = 200
#: One thread computes a batch while the other transfers data to or from the device.
GPU_THREAD_COUNT = 2
#: Each active thread holds about 60 MB, so larger CPUs divide their cores among this many.
MAX_CPU_THREADS = 8
#: The number of photos of a GPU's first batch that the CPU repeats in float32.
VERIFIED_PHOTO_COUNT = 2
#: The allowed relative error of their features. Quantization alone can cause 0.04.
FEATURE_TOLERANCE = 0.1


def quantize_features(features: Tensor) -> list[QuantizedFeatures]:
    """Quantize `features` [photos, regions, width] to int8, with one scale per region."""
    scales = features.float().abs().amax(dim=2).clamp(min=1e-12) / 127
    codes = (features / scales.unsqueeze(2)).round().to(torch.int8)
    host_scales = scales.cpu().numpy()
    if not np.isfinite(host_scales).all():
        raise RuntimeError("the backbone's output is not finite")
    return [
        QuantizedFeatures(codes=photo_codes, scales=photo_scales)
        for photo_codes, photo_scales in zip(codes.cpu().numpy(), host_scales, strict=True)
    ]


def dequantize_features(photos: Sequence[QuantizedFeatures], device: torch.device = CPU) -> Tensor:
    """Return the features of `photos` as float32 [photos, regions, width] on `device`."""
    scales = np.stack([photo.scales for photo in photos])[:, :, None]
    if device != CPU:
        codes = torch.from_numpy(np.stack([photo.codes for photo in photos]))
        return codes.to(device) * torch.from_numpy(scales).to(device)
    values = np.stack([photo.codes for photo in photos], dtype=np.float32)
    values *= scales
    return torch.from_numpy(values)


class FeatureExtractor:
    """A backbone on a device, run by `thread_count` threads that each process whole batches.

    `load_backbone` must return a new float32 module on the CPU each time.

    On a CPU each thread has its own core, so none stalls on a core that a decoder occupies. A GPU
    that runs out of memory gets a smaller `batch_size`. Any other GPU error, or a first batch that
    disagrees with the CPU, causes a fallback to the CPU and adds a message to `warnings`.
    """

    def __init__(self, load_backbone: Callable[[], nn.Module], size: int, device: Device) -> None:
        self.warnings: list[str] = []
        self._load_backbone = load_backbone
        self._size = size
        self._lock = threading.Lock()
        self._verification_lock = threading.Lock()
        self._is_verified = False
        self._thread_state = threading.local()
        if device.probe_error:
            self._report_fallback(device.probe_error)
        try:
            self._load_on_device(device)
        except (RuntimeError, AssertionError) as error:  # torch asserts when it lacks CUDA.
            self._fall_back_to_cpu(device, error)

    def submit(self, photos: Sequence[Pixels]) -> Future[list[QuantizedFeatures]]:
        """Queue up to `batch_size` `photos`, each uint8 [size, size, 3]. Thread-safe."""
        with self._lock:
            return self._executor.submit(self._extract_batch, photos)

    def _load_on_device(self, device: Device) -> None:
        """Load the backbone on `device`, and size the batches and the thread pool for it."""
        backbone = self._load_backbone().requires_grad_(False)
        if device.int8:
            quantize_backbone(backbone)
        backbone.to(device.torch_device, device.dtype)
        batch_pixels, self.thread_count = GPU_BATCH_PIXELS, GPU_THREAD_COUNT
        if device.torch_device.type == "cpu":
            batch_pixels = CPU_BATCH_PIXELS
            self.thread_count = min(get_core_count(), MAX_CPU_THREADS)
        elif device.torch_device.type == "cuda":
            free_bytes, _ = torch.cuda.mem_get_info(device.torch_device)
            batch_pixels = min(batch_pixels, free_bytes // (GPU_THREAD_COUNT * GPU_BYTES_PER_PIXEL))
        else:
            # MPS has one command queue, which is not thread-safe.
            batch_pixels, self.thread_count = batch_pixels // 4, 1
        self.batch_size = max(1, batch_pixels // self._size**2)
        self._loaded = backbone, device
        cores_per_thread = get_core_count() // self.thread_count
        self._executor = ThreadPoolExecutor(
            self.thread_count, "backbone", set_thread_count, (cores_per_thread,)
        )

    def _fall_back_to_cpu(self, failed_device: Device, error: Exception) -> None:
        """Reload the backbone on the CPU with a warning. Re-raise `error` if the CPU failed."""
        if failed_device.torch_device.type == "cpu":
            raise error
        self._report_fallback(format_error(error))
        self._load_on_device(select_device("cpu"))

    def _report_fallback(self, error_message: str) -> None:
        self.warnings.append(format_fallback("Feature extraction", error_message))

    def _extract_batch(self, photos: Sequence[Pixels]) -> list[QuantizedFeatures]:
        results: list[QuantizedFeatures] = []
        while len(results) < len(photos):
            backbone, device = self._loaded
            batch = photos[len(results) : len(results) + self.batch_size]
            try:
                features = self._forward(backbone, device, batch)
                if device.torch_device != CPU:
                    self._verify_first_batch(batch, features)
                results += features
            except RuntimeError as error:
                with self._lock:
                    current_backbone, _ = self._loaded
                    if backbone is not current_backbone:  # Another thread already fell back.
                        continue
                    if is_out_of_memory(error) and len(batch) > 1:
                        self.batch_size = min(self.batch_size, len(batch) // 2)
                    else:
                        self._fall_back_to_cpu(device, error)
        return results

    def _verify_first_batch(
        self, photos: Sequence[Pixels], features: Sequence[QuantizedFeatures]
    ) -> None:
        """Raise unless the GPU's `features`, or an earlier batch's, agree with the CPU's."""
        with self._verification_lock:
            if self._is_verified:
                return
            expected = self._forward(
                self._load_backbone(), Device(CPU, torch.float32), photos[:VERIFIED_PHOTO_COUNT]
            )
            actual = dequantize_features(features[:VERIFIED_PHOTO_COUNT])
            check_agreement(actual, dequantize_features(expected), FEATURE_TOLERANCE)
            self._is_verified = True

    @torch.inference_mode()
    def _forward(
        self, backbone: nn.Module, device: Device, photos: Sequence[Pixels]
    ) -> list[QuantizedFeatures]:
        is_cuda = device.torch_device.type == "cuda"
        host_pixels = torch.empty(
            (len(photos), *photos[0].shape), dtype=torch.uint8, pin_memory=is_cuda
        )
        np.stack(photos, out=host_pixels.numpy())
        if is_cuda and not hasattr(self._thread_state, "stream"):
            self._thread_state.stream = torch.cuda.Stream()
        with torch.cuda.stream(self._thread_state.stream) if is_cuda else nullcontext():
            pixels = host_pixels.to(device.torch_device, non_blocking=is_cuda).permute(0, 3, 1, 2)
            return quantize_features(backbone(pixels / 255))
