"""BERT's and RoBERTa's layers over a batch with its padding taken out.

On a CPU every padded position costs as much as a word. Here the tokens of a batch are the rows of one matrix, only
attention sees the padded shape, and the last layer finishes only the rows that are read.
"""

from typing import Any, Protocol

import torch
from torch import Tensor, nn

from .matmul import linear

_ROW_STEP = 64  # oneDNN compiles a kernel for each new shape, so a few padding rows are kept to make shapes recur.


class Linears(Protocol):
    """Applies each of some linear layers to the same rows, and GELU after it if asked."""

    def __call__(self, layers: tuple[nn.Module, ...], rows: Tensor, gelu: bool = False) -> list[Tensor]: ...


def plain_linears(layers: tuple[nn.Module, ...], rows: Tensor, gelu: bool = False) -> list[Tensor]:
    outputs = [linear(rows, layer.weight, layer.bias) if type(layer) is nn.Linear else layer(rows) for layer in layers]
    return [nn.functional.gelu(output) for output in outputs] if gelu else outputs


def can_unpad(encoder: Any) -> bool:
    """Other architectures, and GPUs with their fused attention, take transformers' own forward pass."""
    config = encoder.config
    return (
        encoder.device.type == "cpu"
        and config.model_type in ("bert", "roberta", "xlm-roberta")
        and config.hidden_act == "gelu"
        and not config.is_decoder
    )


def unpadded_states(encoder: Any, embeddings: Tensor, mask: Tensor, wanted: Tensor, linears: Linears) -> Tensor:
    """The final states at the `wanted` positions, [wanted, hidden], in row-major order.

    `embeddings` is [batch, length, hidden]; `mask` and `wanted` are boolean, [batch, length].
    """
    kept = _rounded_up(mask.flatten()).nonzero()[:, 0]
    read = wanted.flatten()[kept]
    finished = _rounded_up(read) if read.sum() > _ROW_STEP else read
    rows = encoder.embeddings(inputs_embeds=embeddings).flatten(0, 1).index_select(0, kept)
    layers, bias = encoder.encoder.layer, torch.where(mask, 0.0, -torch.inf)[:, None, None]
    for layer in layers:
        context = _attend(layer.attention.self, rows, kept, bias, linears)
        if layer is layers[-1]:
            context, rows = context[finished], rows[finished]
        rows = _add_and_norm(layer.attention.output, context, rows, linears)
        rows = _add_and_norm(layer.output, linears((layer.intermediate.dense,), rows, gelu=True)[0], rows, linears)
    return rows[read[finished]]


def _rounded_up(chosen: Tensor) -> Tensor:
    return chosen | ((~chosen).cumsum(0) <= -chosen.sum() % _ROW_STEP)


def _attend(attention: Any, rows: Tensor, kept: Tensor, bias: Tensor, linears: Linears) -> Tensor:
    padded = len(kept) < bias.numel()

    def by_head(projected: Tensor) -> Tensor:
        if padded:
            projected = projected.new_zeros(bias.numel(), projected.shape[1]).index_copy_(0, kept, projected)
        return projected.view(len(bias), bias.shape[-1], attention.num_attention_heads, -1).transpose(1, 2)

    query, key, value = map(by_head, linears((attention.query, attention.key, attention.value), rows))
    # Spelled out, with the softmax in fp32: on a CPU, scaled_dot_product_attention is several times slower in bf16.
    scores = torch.add(bias, (query @ key.mT).float(), alpha=query.shape[-1] ** -0.5)
    weights = attention.dropout(scores.softmax(-1).to(value.dtype))
    context = (weights @ value).transpose(1, 2).reshape(bias.numel(), -1)
    return context.index_select(0, kept) if padded else context


def _add_and_norm(block: Any, rows: Tensor, residual: Tensor, linears: Linears) -> Tensor:
    rows = block.dropout(linears((block.dense,), rows)[0])
    return block.LayerNorm(rows + residual.to(rows.dtype))
