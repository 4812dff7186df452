"""Int8 inference for SigLIP's encoder blocks on x86 processors. Requires no compiler.

Activations are scaled per token and weights per output channel. A per-tensor scale, as in stock
dynamic quantization, nearly halves this backbone's mAP, because a few tokens are hundreds of times
larger than the rest.
"""

import platform
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.backbones.siglip_encoder import HEAD_WIDTH, EncoderBlock

#: oneDNN's fast kernels take unsigned activations, with this zero point.
ZERO_POINT = 128
#: The magnitude of GELU's minimum, rounded up.
GELU_NEGATIVE_BOUND = 0.171
#: Non-negative floats order as their bit patterns do, and integer maxima are several times faster.
#: By float type: the integer type of equal size, and the mask that clears the sign bit.
MAGNITUDE_BITS = {torch.bfloat16: (torch.int16, 0x7FFF), torch.float32: (torch.int32, 0x7FFFFFFF)}


class Int8Linear(nn.Module):
    """Computes `x @ weight.T + bias` for inference, in the dtype of `x` (bfloat16 or float32).

    `max_code` is the largest weight code. 0 selects `get_max_weight_code()`.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None, max_code: int = 0) -> None:
        super().__init__()
        weight = weight.detach().float()
        max_code = max_code or get_max_weight_code()
        self.scales = weight.abs().amax(dim=1).clamp(min=1e-12) / max_code
        codes = (weight / self.scales.unsqueeze(1)).round_().to(torch.int8)
        self.packed_weight = torch.ops.onednn.qlinear_prepack(codes, [512, weight.shape[1]])
        #: Set if the input is GELU's output, which `GELU_NEGATIVE_BOUND` bounds from below.
        self.after_gelu = False
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        self.bias = None if bias is None else bias.detach().float().clone()

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        integer_dtype, magnitude_mask = MAGNITUDE_BITS[x.dtype]
        bits = rows.view(integer_dtype)
        if not self.after_gelu:
            bits = bits & magnitude_mask
        max_magnitudes = bits.amax(dim=1, keepdim=True).view(x.dtype)
        min_magnitude = GELU_NEGATIVE_BOUND if self.after_gelu else 1e-12
        # 126 leaves headroom for the rounding error of the scale itself.
        inverse_scales = 126 / max_magnitudes.clamp(min=min_magnitude)
        codes = (rows * inverse_scales).round_().to(torch.int8).view(torch.uint8).add_(ZERO_POINT)
        product = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, ZERO_POINT, self.packed_weight, self.scales, self.zero_points, None,
            1.0, 0, x.dtype, "none", [], "",
        )  # fmt: skip
        if self.bias is None:
            product.div_(inverse_scales)
        else:
            torch.addcdiv(self.bias.to(x.dtype), product, inverse_scales, out=product)
        return product.unflatten(0, x.shape[:-1])


@cache
def get_max_weight_code() -> int:
    """Return the largest weight code that this CPU multiplies exactly, or 0 without fast int8.

    Without VNNI, pairs of products are accumulated in 16 bits, which 7-bit weights cannot overflow.
    """
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return 0
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return 0
    ones = torch.ones(64, 256)
    for max_code in (127, 63):
        try:
            if torch.allclose(Int8Linear(ones, None, max_code)(ones), ones @ ones.T, rtol=0.01):
                return max_code
        except AttributeError, RuntimeError:  # This build of torch lacks oneDNN's operators.
            break
    return 0


class InPlaceGelu(nn.Module):
    """Exact GELU. On a CPU it is six times faster than the tanh form, and within 0.001 of it."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.aten.gelu_(x)


def compute_single_core_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Compute attention over a few hundred tokens on one core.

    The fused kernel is the fastest in float32, but twice as slow as this code in bfloat16.
    """
    if query.dtype == torch.float32:
        return functional.scaled_dot_product_attention(query, key, value)
    # The matmul would copy `key` into its transpose, which is slower than packing its rows.
    packed_key = torch.mul(key, HEAD_WIDTH**-0.5, out=key.new_empty(key.shape))
    return (query @ packed_key.mT).softmax(dim=3) @ value


def quantize_backbone(backbone: nn.Module) -> None:
    """Replace the linear layers of each `EncoderBlock` in `backbone` with int8 ones, in place."""
    for block in backbone.modules():
        if isinstance(block, EncoderBlock):
            for name, layer in list(block.named_children()):
                if isinstance(layer, nn.Linear):
                    int8_layer = Int8Linear(layer.weight, layer.bias)
                    int8_layer.after_gelu = layer is block.contract
                    setattr(block, name, int8_layer)
            block.activation = InPlaceGelu()
            block.attention = compute_single_core_attention
