"""The per-tag linear projection, which dominates a head's cost with a full vocabulary."""

from torch import Tensor, nn

from engine.backbones.quantization import Int8Linear

#: [tags, width]. For CPU inference they can be packed as int8, which is ten times faster.
type ProjectionWeights = Tensor | Int8Linear


def freeze_weights(weights: Tensor, int8: bool) -> ProjectionWeights:
    """Return `weights` as a module's constant attribute: a buffer, or packed with `int8`."""
    return Int8Linear(weights) if int8 else nn.Buffer(weights.detach())


def project(vectors: Tensor, weights: ProjectionWeights) -> Tensor:
    """Multiply `vectors` [..., width] by `weights` to give [..., tags]."""
    return vectors @ weights.T if isinstance(weights, Tensor) else weights(vectors)
