"""Small pieces that the methods share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .matmul import linear


class SupportVectors(NamedTuple):
    """An encoded support set of N relations. Leading dimensions, if any, are episodes."""

    examples: Tensor  # [..., S, D]
    labels: Tensor  # [S], the relation of each example
    texts: Tensor  # [..., N, D]
    described: Tensor  # [..., N], whether the text has more than a name
    negatives: Tensor  # [..., M, D]

    @property
    def members(self) -> Tensor:
        """[N, S]: whether an example belongs to a relation."""
        return self.labels == torch.arange(self.texts.shape[-2], device=self.labels.device)[:, None]

    @property
    def counts(self) -> Tensor:
        """[N, 1]: each relation's K."""
        return self.texts.new_zeros(self.texts.shape[-2]).index_add(
            0, self.labels, self.texts.new_ones(len(self.labels))
        )[:, None]

    @property
    def means(self) -> Tensor:
        """[..., N, D]: the basic prototypes (KEPN Eq. 1, SACT Eq. 2). Zero for a relation without examples."""
        return torch.zeros_like(self.texts).index_add_(-2, self.labels, self.examples) / self.counts.clamp(min=1)


class Projection(nn.Linear):
    """A linear layer that computes in fp32, whatever the precision in which the model was loaded."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight.float(), None if self.bias is None else self.bias.float())


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """[..., A, B] for [..., A, D] and [..., B, D]."""
    return (first[..., :, None, :] - second[..., None, :, :]).square().sum(-1)
