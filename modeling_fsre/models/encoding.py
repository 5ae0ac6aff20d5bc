"""Token ids to vectors: the one costly step, and the one place where sequences are put in batches."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .unpadded import Linears, can_unpad, unpadded_states

# Tokens in a batch. On a CPU, a batch's activations should stay in the cache.
_CPU_TOKENS, _GPU_TOKENS = 1024, 32_768


def batches(model: Any, attention_mask: Tensor) -> Iterator[tuple[Tensor, int]]:
    """The rows of each batch, and its length. Rows of like length go together, up to a number of tokens."""
    on_cpu = model.device.type == "cpu"
    if model.training and not on_cpu:  # Reading the lengths would stall a GPU.
        yield torch.arange(len(attention_mask), device=attention_mask.device), attention_mask.shape[1]
        return
    sorted_lengths, order = attention_mask.sum(1).sort(descending=True, stable=True)
    if model.training and can_unpad(model.encoder):  # One pass gives each weight one gradient.
        yield order, attention_mask.shape[1]
        return
    lengths, start = sorted_lengths.tolist(), 0
    while start < len(lengths):
        size = max(1, (_CPU_TOKENS if on_cpu else _GPU_TOKENS) // lengths[start])
        yield order[start : start + size], lengths[start]
        start += size


def encode_batch(model: Any, ids: Tensor, mask: Tensor, markers: Tensor, linears: Linears) -> Tensor:
    """[batch, 2 x hidden] in fp32: a pair's head and tail vectors, or a relation text's global and local ones."""
    encoder, mask = model.encoder, mask.bool()
    at_marker = torch.arange(ids.shape[1], device=ids.device) == markers[..., None]  # [batch, 4, length]
    words = encoder.get_input_embeddings()(ids)
    embeddings = torch.where(at_marker.any(1)[..., None], model.markers(at_marker.int().argmax(1)).to(words), words)
    weights = _pooling(model.config, mask, markers, at_marker)
    if can_unpad(encoder):
        wanted = weights.any(1)
        found = unpadded_states(encoder, embeddings, mask, wanted, linears)
        states = found.new_zeros(*ids.shape, found.shape[1]).index_put_((wanted,), found)
    else:
        states = encoder(inputs_embeds=embeddings, attention_mask=mask.long()).last_hidden_state
    with torch.autocast(ids.device.type, enabled=False):
        return (weights @ states.float()).flatten(1)


def _pooling(config: Any, mask: Tensor, markers: Tensor, at_marker: Tensor) -> Tensor:
    """[batch, 2, length]: each half of a vector is a weighted mean of the final states."""
    position = torch.arange(mask.shape[1], device=mask.device)
    inside = (position > markers[:, 0::2, None]) & (position < markers[:, 1::2, None])
    entity = inside / inside.sum(-1, keepdim=True).clamp(min=1)
    pair = torch.lerp(at_marker[:, 0::2].float(), entity, config.entity_weight)

    first, mean = (position == 0).float().expand(mask.shape), mask / mask.sum(-1, keepdim=True)
    halves = {"global": (first, first), "local": (mean, mean)}.get(config.relation_vectors, (first, mean))
    return torch.where(markers[:, :1, None] >= 0, pair, torch.stack(halves, 1))  # KEPN Eq. 2, SACT Eq. 1
