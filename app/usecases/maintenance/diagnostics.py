"""Diagnostics of the device, the models, disk use and the catalog, with a remedy for each fault."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from app.directories import AppDirectories
from app.usecases.browsing.queries import count_photos
from app.usecases.formatting import format_byte_size
from app.usecases.library import Library, open_library
from app.usecases.maintenance.backups import check_catalog_integrity, list_backups
from app.usecases.maintenance.file_errors import list_file_errors
from app.usecases.maintenance.settings import get_settings
from app.usecases.models.management import list_models
from app.usecases.models.store import StoredModel, open_model
from app.usecases.tagging.tag_photos import count_stale_photos
from app.worker.client import WorkerClient
from app.worker.protocol import CheckComponent, DescribeDevice, TagPhotos
from engine.backbones.download import find_backbone
from engine.errors import TagwrightError
from engine.events import Notice, run_job
from engine.records import Component, DeviceName, DeviceReport

LOW_DISK_BYTES = 1_000_000_000
_PCI_VENDOR_NVIDIA = "0x10de"
_PCI_CLASS_DISPLAY = "0x03"
_CUDA_TORCH_REMEDY = (
    "Install the CUDA build of torch and torchvision into Tagwright's environment "
    f"({sys.prefix}), with the command that pytorch.org gives for your system."
)
_COMPONENT_REMEDY = (
    f"Reinstall Tagwright's environment ({sys.prefix}). If the error names a file of the backbone, "
    "delete that file and run 'tagwright models fetch'."
)


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One line of the report. `ok` is False for a fault that stops Tagwright from working."""

    topic: str
    text: str
    ok: bool = True
    remedy: str | None = None


@dataclass(frozen=True, slots=True)
class GpuInfo:
    """An NVIDIA GPU. `driver` is the driver's version, or None if no driver is loaded."""

    name: str
    driver: str | None


def describe_device(library: Library) -> DeviceReport:
    """Return the device that the model runs on. Blocks on the worker."""
    return _request_device_report(library.worker, get_settings(library).device)


def run_diagnostics(directories: AppDirectories | None = None) -> list[Diagnostic]:
    """Run all checks. Takes no `Library`, because it must work when the catalog cannot open."""
    directories = directories or AppDirectories.from_environment()
    with closing(WorkerClient(directories)) as worker:
        worker.start()
        device: DeviceName = "auto"
        try:
            with open_library(directories) as library:
                device = get_settings(library).device
                # A large catalog takes as long to check as the models, which the worker checks.
                with ThreadPoolExecutor(1) as executor:
                    catalog_results = executor.submit(lambda: list(_check_catalog(library)))
                    try:
                        results = list(_check_models(library, worker, device))
                    except TagwrightError as error:
                        results = [Diagnostic("Models", str(error), ok=False)]
                    results = catalog_results.result() + results
        except TagwrightError as error:
            results = [Diagnostic("Catalog", str(error), ok=False)]
        return [*_check_device(worker, device), *results, *_check_disk(directories)]


def _request_device_report(worker: WorkerClient, device: DeviceName) -> DeviceReport:
    return run_job(worker.request_reply(DescribeDevice(device)))


def _check_device(worker: WorkerClient, device: DeviceName) -> Iterator[Diagnostic]:
    try:
        report = _request_device_report(worker, "auto")
        cuda_build = report.cuda_build or "no"
        yield Diagnostic("Torch", f"{report.torch_version}, CUDA build: {cuda_build}")
        yield diagnose_driver(report, detect_gpu())
        report = _request_device_report(worker, device)
        text = f"{report.kind} ({report.name}), {report.precision}"
        if report.probe_error:
            text += f". The GPU cannot run a test kernel: {report.probe_error}"
        yield Diagnostic("Device", text)
    except TagwrightError as error:
        remedy = None if device == "auto" else "Run 'tagwright settings --device auto'."
        yield Diagnostic("Device", str(error), ok=False, remedy=remedy)


def diagnose_driver(report: DeviceReport, gpu: GpuInfo | None) -> Diagnostic:
    """Explain why torch cannot use `gpu`, if so. That is still `ok`: the CPU is the fallback."""
    if gpu is None:
        return Diagnostic("Driver", "CUDA works" if report.cuda_usable else "no NVIDIA card found")
    text = f"{gpu.name}, driver {gpu.driver or 'not loaded'}"
    if report.cuda_usable:
        return Diagnostic("Driver", text)
    remedies = []
    if gpu.driver is None:
        remedies.append("Install NVIDIA's driver and restart the computer.")
    if report.cuda_build is None:
        remedies.append(_CUDA_TORCH_REMEDY)
    elif os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        remedies.append("Unset CUDA_VISIBLE_DEVICES, which hides the card.")
    elif report.probe_error:
        remedies.append(
            "Close other programs that use the card. If this torch has no kernels for an older "
            "card, install a torch that is built for an older CUDA."
        )
    elif gpu.driver:
        remedies.append(
            f"This torch needs CUDA {report.cuda_build}. Update NVIDIA's driver, or for an older "
            "card install a torch that is built for an older CUDA."
        )
    return Diagnostic("Driver", f"{text}: torch cannot use this card", remedy=" ".join(remedies))


def detect_gpu() -> GpuInfo | None:
    """Query nvidia-smi, then Linux's PCI bus, which also lists a GPU that has no driver."""
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    with suppress(OSError, subprocess.SubprocessError):
        result = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True)
        name, _, driver = result.stdout.partition("\n")[0].rpartition(",")
        if name:
            return GpuInfo(name.strip(), driver.strip())
    for device_path in Path("/sys/bus/pci/devices").glob("*"):
        with suppress(OSError):
            vendor = (device_path / "vendor").read_text().strip()
            device_class = (device_path / "class").read_text()
            if vendor == _PCI_VENDOR_NVIDIA and device_class.startswith(_PCI_CLASS_DISPLAY):
                return GpuInfo("An NVIDIA card", None)
    return None


def _check_catalog(library: Library) -> Iterator[Diagnostic]:
    path = library.directories.catalog
    if errors := check_catalog_integrity(library):
        text = f"{path} is damaged: {'; '.join(errors[:3])}"
        remedy = "Run 'tagwright restore' to restore the latest backup."
        yield Diagnostic("Catalog", text, ok=False, remedy=remedy)
    else:
        yield Diagnostic("Catalog", f"{path}: integrity ok, {count_photos(library):,} photos")
        if error_count := len(list_file_errors(library)):
            yield Diagnostic(
                "Problems", f"{error_count:,} files", remedy="Run 'tagwright problems'."
            )
    backups = list_backups(library.directories)
    text = str(len(backups))
    if backups:
        text += f", the latest from {backups[0].created_at.astimezone():%Y-%m-%d %H:%M}"
    yield Diagnostic("Backups", text)


def _check_models(
    library: Library, worker: WorkerClient, device: DeviceName
) -> Iterator[Diagnostic]:
    models = list_models(library)
    yield Diagnostic("Models", ", ".join(info.name for info in models))
    for info in models:
        if info.error_message and not info.active:
            yield Diagnostic(
                "Model", f"{info.name} is damaged", remedy="Delete it, or import it again."
            )
    try:
        model = open_model(library)
        run_job(worker.send_request(TagPhotos(model.directory, "cpu", tags=(), photos=())))
    except TagwrightError as error:
        remedy = "Run 'tagwright models rollback' or 'tagwright models use NAME'."
        yield Diagnostic("Model", str(error), ok=False, remedy=remedy)
        return
    if stale_count := count_stale_photos(library):
        text = f"{model.name}, {stale_count:,} photos are not tagged with it yet"
        yield Diagnostic("Model", text, remedy="Run 'tagwright tag'.")
    else:
        yield Diagnostic("Model", model.name)
    backbone = model.config.backbone
    if directory := find_backbone(library.directories.backbones, backbone):
        yield Diagnostic("Backbone", f"{backbone.source}, in {directory}")
    else:
        remedy = "It is downloaded on first use, or now by 'tagwright models fetch'."
        yield Diagnostic("Backbone", f"{backbone.source} is not downloaded yet", remedy=remedy)
    yield from _check_components(worker, model, device, has_backbone=directory is not None)


def _check_components(
    worker: WorkerClient, model: StoredModel, device: DeviceName, has_backbone: bool
) -> Iterator[Diagnostic]:
    """Send one request per component, so that a worker crash is attributed too. No download."""
    try:
        _request_device_report(worker, device)
    except TagwrightError:  # `_check_device` reports it.
        device = "cpu"
    for component in get_args(Component):
        topic = component.capitalize()
        if component == "text tower" and not model.config.backbone.family.has_text_tower:
            yield Diagnostic(topic, "not checked: this model has none")
        elif component != "training step" and not has_backbone:
            yield Diagnostic(topic, "not checked: the backbone is not downloaded")
        else:
            try:
                request = CheckComponent(model.directory, device, component)
                events = list(worker.send_request(request))
            except TagwrightError as error:
                yield Diagnostic(topic, str(error), ok=False, remedy=_COMPONENT_REMEDY)
            else:
                notices = (event.text for event in events if isinstance(event, Notice))
                yield Diagnostic(topic, ". ".join(["works", *notices]))


def _check_disk(directories: AppDirectories) -> Iterator[Diagnostic]:
    names = ("catalog", "backups", "models", "backbones", "features", "thumbnails", "checkpoints")
    sizes = {name: _compute_disk_usage(getattr(directories, name)) for name in names}
    yield Diagnostic(
        "Disk use", ", ".join(f"{name} {format_byte_size(size)}" for name, size in sizes.items())
    )
    for topic, directory in (("Data", directories.data), ("Cache", directories.cache)):
        existing_path = next(path for path in (directory, *directory.parents) if path.exists())
        free_bytes = shutil.disk_usage(existing_path).free
        remedy = None
        if free_bytes < LOW_DISK_BYTES:
            remedy = f"Free some space. {directories.cache} can be deleted."
        yield Diagnostic(topic, f"{directory}, {format_byte_size(free_bytes)} free", remedy=remedy)
    yield Diagnostic("Logs", str(directories.logs))


def _compute_disk_usage(path: Path | os.DirEntry[str]) -> int:
    """Return the bytes in the file or tree at `path`, skipping symlinks and unreadable entries."""
    try:
        if not path.is_dir():
            return path.stat().st_size
        with os.scandir(path) as entries:
            return sum(_compute_disk_usage(entry) for entry in entries if not entry.is_symlink())
    except OSError:
        return 0
