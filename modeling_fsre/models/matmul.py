"""Picks the precision for a device, and runs the encoder's linear layers through oneDNN on x86 CPUs."""

from typing import Any

import torch
from torch import Tensor, nn

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "int8": torch.int8}
_TYPICAL_ROWS = 1024


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not has_onednn():
        return False
    flags = torch.cpu.get_capabilities()
    return bool(flags.get("avx512_bf16") or flags.get("amx_bf16")) and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def has_int8() -> bool:
    """Without these instructions oneDNN's 8-bit products can overflow."""
    return has_onednn() and any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_vnni", "avx_vnni"))


def resolve_dtype(dtype: str | torch.dtype | None, device: torch.device) -> torch.dtype:
    if dtype in (None, "auto"):
        return torch.bfloat16 if has_bf16(device) else torch.float32
    name = str(dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise ValueError(f"dtype must be auto, {', '.join(_DTYPES)}, not {name}")
    return _DTYPES[name]


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """torch's linear. For fp32 inference on a CPU it goes through oneDNN, which can be twice as fast as the default."""
    inference = not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    if inference and rows.is_cpu and rows.dtype == weight.dtype == torch.float32 and has_onednn():
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return nn.functional.linear(rows, weight, bias)


class PackedLinears:
    """A copy of the encoder's linear layers in `dtype`, laid out for the CPU once instead of at every call.

    The model itself is left as it is, so it can still be saved.
    """

    def __init__(self, layers: nn.Module, dtype: torch.dtype) -> None:
        self.quantized = dtype == torch.int8
        self.dtype = resolve_dtype("auto", torch.device("cpu")) if self.quantized else dtype
        pack = self._pack_int8 if self.quantized else self._pack
        self.packed: dict[nn.Module, Any] = {
            layer: pack(layer) for layer in layers.modules() if isinstance(layer, nn.Linear)
        }

    def __call__(self, layers: tuple[nn.Module, ...], rows: Tensor, gelu: bool = False) -> list[Tensor]:
        rows = rows.to(self.dtype)
        if self.quantized:
            return self._multiply_int8(layers, rows, gelu)
        fused: Any = ("gelu", [], "none") if gelu else ("none", [], "")
        return [torch.ops.mkldnn._linear_pointwise(rows, *self.packed[layer], *fused) for layer in layers]

    def _pack(self, layer: nn.Linear) -> tuple[Any, ...]:
        weight, bias = (parameter.detach().to(self.dtype) for parameter in (layer.weight, layer.bias))
        return torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS), bias

    def _pack_int8(self, layer: nn.Linear) -> tuple[Any, ...]:
        weight = layer.weight.detach().float()
        scales = weight.abs().amax(1).clamp(min=1e-8) / 127
        whole = (weight / scales[:, None]).round().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(whole, [_TYPICAL_ROWS, layer.in_features])
        return packed, scales, torch.zeros_like(scales, dtype=torch.long), layer.bias.detach().to(self.dtype)

    def _multiply_int8(self, layers: tuple[nn.Module, ...], rows: Tensor, gelu: bool) -> list[Tensor]:
        # Each token has its own scale, so a score does not depend on the rest of the batch.
        # Positive floats sort like their bits, and the maximum of integers is several times faster.
        size = rows.abs()
        largest = size.view(torch.int16 if self.dtype == torch.bfloat16 else torch.int32).amax(1, keepdim=True)
        scale = largest.view(self.dtype).clamp_(min=1e-6) / 126
        whole = torch.div(rows, scale, out=size).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(128)
        outputs = []
        for layer in layers:
            *weight, bias = self.packed[layer]
            product = torch.ops.onednn.qlinear_pointwise(
                whole, 1.0, 128, *weight, None, 1.0, 0, self.dtype, "none", [], ""
            )
            output = torch.addcmul(bias, product, scale, out=product)
            outputs.append(nn.functional.gelu(output) if gelu else output)
        return outputs
