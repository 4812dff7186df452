"""The names and paths of the built-in models. Imports neither torch nor pydantic."""

from pathlib import Path

from resources import RESOURCES

BUILT_IN_MODELS = tuple(
    head + size for head in ("tpoq", "gatn") for size in ("", "-fast", "-accurate")
)
DEFAULT_MODEL = "gatn"
#: The default model of a new library on a machine with a CUDA GPU.
DEFAULT_CUDA_MODEL = f"{DEFAULT_MODEL}-accurate"


def get_built_in_directory(name: str) -> Path:
    return RESOURCES / "models" / name


def get_built_in_labels_path(source: str) -> Path:
    """Return the path of the vocabulary embeddings that built-in models on `source` share."""
    return RESOURCES / "labels" / f"{source.partition('/')[2]}.safetensors"
