"""Pairs and relation texts to vectors, at the device's best speed. Every interface encodes through this."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .matmul import PackedLinears, has_int8, has_onednn, resolve_dtype
from .records import Pair
from .unpadded import Linears, can_unpad, plain_linears


class Embedder:
    """Runs a model's encoder in `dtype`: "auto" (bf16 where the hardware has it), "float32", "bfloat16" or "int8".

    On a CPU it holds a copy of the encoder's weights, so make a new one after changing the model.
    """

    def __init__(self, model: Any, processor: Any, dtype: str | torch.dtype | None = None) -> None:
        self.model, self.processor = model.eval(), processor
        self.dtype = resolve_dtype(dtype, model.device)
        packed = can_unpad(model.encoder) and has_onednn()
        if self.dtype == torch.int8 and not (packed and has_int8()):
            raise ValueError("int8 needs a BERT or RoBERTa encoder on an x86 CPU with VNNI instructions")
        packed = packed and (self.dtype != torch.bfloat16 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
        self._linears: Linears = PackedLinears(model.encoder.encoder, self.dtype) if packed else plain_linears
        self._autocast = self.dtype == torch.bfloat16 and not packed

    @torch.no_grad()
    def __call__(self, items: Sequence[Pair | str]) -> tuple[Tensor, list[bool]]:
        """The vectors, [items, D] in fp32, and for each item whether it was shortened between its markers."""
        inputs, shortened = self.processor.tokenize(items)
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self._autocast):
            return self.model.encode(**inputs, linears=self._linears), shortened
