"""BERT's and RoBERTa's layers over a batch with its padding taken out.

On a CPU every padded position costs as much as a word. Here the tokens of a batch are the rows of one matrix, only
attention sees the padded shape, and the last layer finishes only the rows that are read.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from .matmul import linear

_ROW_STEP = 64  # oneDNN compiles a kernel for each new shape, so a few padding rows are kept to make shapes recur.
_GROUP = 16  # A training batch has all lengths in it, so attention pads this many neighbours at a time.


class _Group(NamedTuple):
    """Sequences that attention pads to one length."""

    kept: Tensor  # Where their rows go among the padded positions.
    bias: Tensor  # [sequences, 1, 1, length]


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
    kept = _rounded_up(mask.flatten())
    read = wanted.flatten()[kept]
    finished = _rounded_up(read) if read.sum() > _ROW_STEP else read
    size = _GROUP if encoder.training else len(mask)
    groups = list(map(_group, kept.view_as(mask).split(size), mask.split(size)))
    rows = encoder.embeddings(inputs_embeds=embeddings).flatten(0, 1).index_select(0, kept.nonzero()[:, 0])
    layers = encoder.encoder.layer
    for layer in layers:
        context = _self_attention(layer.attention.self, rows, groups, linears)
        if layer is layers[-1]:
            context, rows = context[finished], rows[finished]
        rows = _add_and_norm(layer.attention.output, context, rows, linears)
        rows = _add_and_norm(layer.output, linears((layer.intermediate.dense,), rows, gelu=True)[0], rows, linears)
    return rows[read[finished]]


def _rounded_up(chosen: Tensor) -> Tensor:
    return chosen | ((~chosen).cumsum(0) <= -chosen.sum() % _ROW_STEP)


def _group(kept: Tensor, mask: Tensor) -> _Group:
    length = int(kept.any(0).nonzero().max()) + 1
    return _Group(
        kept[:, :length].flatten().nonzero()[:, 0], torch.where(mask[:, None, None, :length], 0.0, -torch.inf)
    )


def _self_attention(attention: Any, rows: Tensor, groups: list[_Group], linears: Linears) -> Tensor:
    sizes = [len(group.kept) for group in groups]
    projected = (part.split(sizes) for part in linears((attention.query, attention.key, attention.value), rows))
    contexts = [_attend(attention, parts, *group) for group, *parts in zip(groups, *projected, strict=True)]
    return torch.cat(contexts) if len(contexts) > 1 else contexts[0]


def _attend(attention: Any, projections: list[Tensor], kept: Tensor, bias: Tensor) -> Tensor:
    padded = len(kept) < bias.numel()

    def by_head(projected: Tensor) -> Tensor:
        if padded:
            projected = projected.new_zeros(bias.numel(), projected.shape[1]).index_copy_(0, kept, projected)
        return projected.view(len(bias), bias.shape[-1], attention.num_attention_heads, -1).transpose(1, 2)

    query, key, value = map(by_head, projections)
    # Spelled out, with the softmax in fp32: on a CPU, scaled_dot_product_attention is several times slower in bf16.
    scores = torch.add(bias, (query @ key.mT).float(), alpha=query.shape[-1] ** -0.5)
    weights = _dropout(attention.dropout, scores.softmax(-1).to(value.dtype))
    context = (weights @ value).transpose(1, 2).reshape(bias.numel(), -1)
    return context.index_select(0, kept) if padded else context


def _add_and_norm(block: Any, rows: Tensor, residual: Tensor, linears: Linears) -> Tensor:
    rows = _dropout(block.dropout, linears((block.dense,), rows)[0])
    return block.LayerNorm(rows + residual.to(rows.dtype))


def _dropout(layer: nn.Dropout, values: Tensor) -> Tensor:
    """The layer's work with NumPy's random bits, seeded by torch. torch's own draws take a fifth of a step."""
    if not layer.training or not 0 < layer.p < 1:
        return layer(values)
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(values.numel() // 4 + 1)
    keep = bits.view(np.uint16)[: values.numel()] >= round(layer.p * 2**16)
    return values * torch.from_numpy(keep.view(np.uint8)).view(values.shape).to(values.dtype) * (1 / (1 - layer.p))
