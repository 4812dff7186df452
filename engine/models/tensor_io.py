"""Reads and writes a model's safetensors files, a format that cannot contain code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from engine.errors import TagwrightError


@contextmanager
def translate_load_errors(path: Path) -> Iterator[None]:
    """Re-raise an error in reading `path`, or in loading its tensors, as `TagwrightError`."""
    try:
        yield
    except (SafetensorError, OSError, RuntimeError, KeyError, ValueError, AssertionError) as error:
        error_message = " ".join(str(error).split())[:200]
        raise TagwrightError(
            f"{path} is damaged or does not fit its model ({error_message}). Choose another model."
        ) from error


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read `path`, with floats as float32. The file is not kept open, so Windows can delete it."""
    with translate_load_errors(path):
        tensors = load(path.read_bytes())
        for name, tensor in tensors.items():
            if tensor.is_floating_point():
                tensors[name] = tensor.float()
                if tensors[name].isnan().any():
                    raise ValueError(f"{name} contains NaN")
    return tensors


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    path.write_bytes(
        save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})
    )
