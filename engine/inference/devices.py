"""Selects the compute device and the fastest precision that it supports natively."""

import os
import platform
from dataclasses import dataclass

import psutil
import torch
from torch import Tensor
from torch.nn import functional

from engine.backbones.quantization import get_max_weight_code
from engine.errors import TagwrightError
from engine.records import DeviceName, DeviceReport, format_error
from engine.system.process_pool import get_usable_core_count

#: MPS reports a failed allocation as a plain RuntimeError that contains one of these.
MPS_ALLOCATION_ERRORS = ("MPS backend out of memory", "Invalid buffer size")
PROBE_SIZE = 16
CPU = torch.device("cpu")


@dataclass(frozen=True, slots=True)
class Device:
    """`dtype` is the backbone's. With `int8`, its linear layers are quantized.

    `probe_error` is set on the CPU device that replaces a GPU which failed `probe_device`.
    """

    torch_device: torch.device
    dtype: torch.dtype
    int8: bool = False
    probe_error: str | None = None

    def get_report(self) -> DeviceReport:
        precision = str(self.dtype).removeprefix("torch.")
        if self.torch_device.type == "cuda":
            name = torch.cuda.get_device_name(self.torch_device)
        elif self.torch_device.type == "mps":
            name = "Apple GPU"
        else:
            extensions = torch.backends.cpu.get_cpu_capability()
            name = f"{platform.machine()}, {get_core_count()} cores, {extensions}"
        return DeviceReport(
            kind=self.torch_device.type,  # type: ignore[arg-type]
            name=name,
            precision=f"int8 with {precision}" if self.int8 else precision,
            torch_version=str(torch.__version__),
            cuda_build=torch.version.cuda,
            cuda_usable=self.torch_device.type == "cuda",
            probe_error=self.probe_error,
        )


def get_core_count() -> int:
    """Return the number of physical cores available to this process, capped by OMP_NUM_THREADS."""
    limits = [get_usable_core_count(), psutil.cpu_count(logical=False) or get_usable_core_count()]
    if (requested := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        limits.append(int(requested))
    return max(1, min(limits))


def set_thread_count(count: int) -> None:
    """Set torch's intra-op thread count for the calling thread."""
    # Initializes this thread's state, which would otherwise reset the count on first use.
    torch.get_num_threads()
    torch.set_num_threads(max(1, count))


def select_device(name: DeviceName) -> Device:
    """Return the device for `name`. "auto" selects the CPU if no GPU passes `probe_device`."""
    probe_error = None
    for kind, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)):
        if name not in ("auto", kind) or not backend.is_available():
            continue
        gpu = Device(torch.device(kind), torch.float16)
        if (probe_error := probe_device(gpu)) is None:
            return gpu
        if name == kind:
            raise TagwrightError(
                f"The {kind.upper()} device cannot run a test kernel ({probe_error}). "
                "Choose the device 'auto' or 'cpu', or run `tagwright doctor` to see why."
            )
    if name in ("cuda", "mps"):
        raise TagwrightError(
            f"PyTorch finds no {name.upper()} device. Choose the device 'auto' or 'cpu', "
            "or run `tagwright doctor` to see why."
        )
    dtype = torch.bfloat16 if _has_native_bfloat16() else torch.float32
    return Device(CPU, dtype, int8=get_max_weight_code() > 0, probe_error=probe_error)


def probe_device(device: Device) -> str | None:
    """Run a small computation on `device`. Return the error message, or None on success.

    `is_available()` is also true for a GPU whose architecture this torch build has no kernels for.
    """
    try:
        ones = torch.ones(PROBE_SIZE, PROBE_SIZE, device=device.torch_device, dtype=device.dtype)
        # The copy to the host synchronizes, which raises the errors of asynchronous launches.
        product = functional.relu(ones @ ones).cpu()
    except Exception as error:  # The type depends on the backend and the stage of initialization.
        return format_error(error)
    return None if (product == PROBE_SIZE).all() else "a matrix product gave incorrect values"


def check_agreement(actual: Tensor, expected: Tensor, tolerance: float) -> None:
    """Raise `RuntimeError` if a GPU's `actual` differs from the CPU's `expected`, or has a NaN.

    `tolerance` is the allowed norm of the difference, relative to that of `expected`.
    """
    if actual.shape != expected.shape:
        raise RuntimeError(f"its result has shape {[*actual.shape]}, not {[*expected.shape]}")
    expected = expected.detach().float()
    difference_norm = (actual.detach().cpu().float() - expected).norm()
    relative_error = float(difference_norm / expected.norm().clamp(min=1e-6))
    if not relative_error <= tolerance:
        raise RuntimeError(f"its result differs from the CPU's by {relative_error:.1%}")


def format_fallback(operation: str, error_message: str) -> str:
    """Return the notice that `operation`, such as "Scoring", has moved from the GPU to the CPU."""
    return (
        f"{operation} failed on the GPU ({error_message}). Continuing on the CPU, which is slower."
    )


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(
        message in str(error) for message in MPS_ALLOCATION_ERRORS
    )


def _has_native_bfloat16() -> bool:
    """Exclude older AVX-512 CPUs, on which oneDNN's emulated bfloat16 is slower than float32."""
    if not torch.backends.mkldnn.is_available() or not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return False
    return platform.machine() in ("aarch64", "arm64") or torch.cpu._is_avx512_bf16_supported()
