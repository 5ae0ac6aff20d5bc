"""SACT: Ma, Cheng, Chen, Li, Zhang and Shang, Applied Sciences 14(1), 103, doi 10.3390/app14010103."""

import torch
from torch import Tensor, nn
from transformers import initialization

from .configuration_fsre import SACTConfig
from .layers import Projection, SupportVectors, squared_distances
from .modeling_base import FewShotREModel


class PrototypeAttention(nn.Module):
    """Multi-head self-attention across an episode's prototypes, with a residual and no output projection."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"prototype_heads must divide the vectors' width, {width}")
        self.heads = heads
        self.query, self.key, self.value = (Projection(width, width, bias=False) for _ in range(3))

    def forward(self, basic: Tensor) -> Tensor:
        layers = self.query, self.key, self.value
        query, key, value = (
            layer(basic).unflatten(-1, (self.heads, -1)).transpose(-3, -2) for layer in layers
        )  # Eq. 3
        attended = nn.functional.scaled_dot_product_attention(query, key, value)  # Eq. 4
        return basic + attended.transpose(-3, -2).flatten(-2)  # Eq. 5


class Fusion(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.epsilon, self.beta = nn.Parameter(torch.empty(())), nn.Parameter(torch.empty(()))

    def forward(self, enhanced: Tensor, relation: Tensor) -> Tensor:
        return self.epsilon * enhanced + self.beta * relation  # Eq. 6


def contrastive_center_loss(queries: Tensor, labels: Tensor, centers: Tensor, delta: float) -> Tensor:
    """Eq. 9, its denominator summed over the other centres. A query without a relation adds nothing."""
    distance = squared_distances(queries, centers)  # [..., Q, N]
    is_own = labels[..., None] == torch.arange(centers.shape[-2], device=labels.device)
    own, others = (distance * is_own).sum(-1), (distance * ~is_own).sum(-1)
    return 0.5 * (own / (others + delta)).sum(-1).mean()


class SACTForFewShotRE(FewShotREModel):
    """Lets the prototypes attend to each other, then mixes each with its relation text by learned weights."""

    config_class = SACTConfig

    def build_head(self, width: int) -> None:
        heads = self.config.prototype_heads
        self.attention = PrototypeAttention(width, heads) if heads else nn.Identity()
        self.fusion = Fusion()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Fusion):
            initialization.constant_(module.epsilon, 0.5)
            initialization.constant_(module.beta, 0.5)

    def enhance(self, basic: Tensor, text_weight: Tensor, support: SupportVectors) -> Tensor:
        return self.fusion(self.attention(basic), text_weight * support.texts)

    def method_loss(self, queries: Tensor, labels: Tensor, prototypes: Tensor, support: SupportVectors) -> Tensor:
        return self.config.gamma * contrastive_center_loss(queries, labels, prototypes, self.config.delta)  # Eq. 10
