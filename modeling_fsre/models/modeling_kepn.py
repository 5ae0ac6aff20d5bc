"""KEPN: Liu, Ke, Li and Silamu, PLOS ONE 18(6), 2023, doi 10.1371/journal.pone.0286915."""

import torch
from torch import Tensor

from .configuration_fsre import KEPNConfig
from .layers import Projection, SupportVectors, squared_distances
from .modeling_base import FewShotREModel

_TINY = 1e-12


def gate(relation: Tensor, prototype: Tensor) -> Tensor:
    """Eq. 3, tanh|R/P - 1|, written as tanh(|R - P| / |P|), whose value and gradient stay finite at P = 0."""
    return torch.tanh((relation - prototype).abs() / prototype.abs().clamp(min=_TINY))


def distances(prototypes: Tensor, examples: Tensor) -> Tensor:
    return squared_distances(prototypes, examples).clamp(min=_TINY).sqrt()  # The root has no gradient at 0.


def class_cluster_loss(prototypes: Tensor, support: SupportVectors, margin: float) -> Tensor:
    distance, own = distances(prototypes, support.examples), support.members  # [..., N, S]
    farthest_own = distance.masked_fill(~own, 0).amax(-1)
    nearest_other = distance.masked_fill(own, torch.inf).amin(-1)
    separation = torch.relu(farthest_own - nearest_other + margin)  # Eq. 6
    central = (distance * own).sum(-1) / own.sum(-1).clamp(min=1)  # Eq. 7
    return (separation + torch.relu(farthest_own - central)).mean()  # Eq. 8


def triplet_loss(prototypes: Tensor, support: SupportVectors, margin: float) -> Tensor:
    """Eq. 5 with the prototype as anchor, averaged over all triplets, which is what random sampling estimates."""
    distance, own = distances(prototypes, support.examples), support.members
    valid = own[:, :, None] & ~own[:, None, :]
    losses = torch.relu(distance[..., :, None] - distance[..., None, :] + margin)
    return ((losses * valid).sum((-3, -2, -1)) / valid.sum().clamp(min=1)).mean()


class KEPNForFewShotRE(FewShotREModel):
    """Adds to each prototype the features of its relation text that differ from it."""

    config_class = KEPNConfig

    def build_head(self, width: int) -> None:
        if self.config.fusion in ("concatenate", "weighted_gate"):
            self.fuse = Projection(2 * width, width)

    def enhance(self, basic: Tensor, text_weight: Tensor, support: SupportVectors) -> Tensor:
        relation = text_weight * support.texts
        match self.config.fusion:
            case "gate":
                return relation * gate(support.texts, basic) + basic  # Eq. 4
            case "concatenate":
                return self.fuse(torch.cat([basic, relation], -1))
            case "weighted_gate":
                return torch.lerp(relation, basic, self.fuse(torch.cat([basic, relation], -1)).sigmoid())
            case "attention":
                likeness = support.texts @ support.examples.mT / basic.shape[-1] ** 0.5
                weights = likeness.masked_fill(~support.members, -1e9).softmax(-1) * support.members
                return weights @ support.examples + relation
            case _:
                return basic + relation

    def method_loss(
        self, queries: Tensor, labels: Tensor, prototypes: Tensor, support: SupportVectors
    ) -> Tensor | float:
        if self.config.metric_loss == "none" or not len(support.labels):
            return 0.0
        loss = class_cluster_loss if self.config.metric_loss == "cluster" else triplet_loss
        return self.config.alpha * loss(prototypes, support, self.config.margin)  # Eq. 9
