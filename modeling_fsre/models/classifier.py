"""Scores queries against prototypes, and decides between the best relation and none.

Neither paper has these steps. A closed-form ridge fit corrects the prototypes by what the support set says: once with
the examples, to tell relations apart, and once with the negatives too, to tell whether a relation holds at all.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .layers import SupportVectors
from .matmul import linear

_RIDGE_PENALTY = 0.3
_NONE_SCALE = 20.0  # Logits for each unit of cosine by which a pair misses its threshold.


class Classifier(NamedTuple):
    prototypes: Tensor  # [..., N, D], the method's own
    weights: Tensor  # [..., N, D], whose products with a query are its scores
    detectors: Tensor  # [..., N, D], whose products with a query of length 1 must beat the thresholds
    thresholds: Tensor  # [N]


def fit(config: Any, prototypes: Tensor, support: SupportVectors) -> Classifier:
    examples, negatives = support.examples.shape[-2], support.negatives.shape[-2]
    weights, detectors = prototypes, normalize(prototypes, dim=-1)
    if config.ridge_weight and examples:
        penalties = torch.full((examples,), _RIDGE_PENALTY, device=prototypes.device)
        weights = weights + config.ridge_weight * _correction(weights, support.examples, support.members, penalties)
    if negatives:
        rows = normalize(torch.cat([support.examples, support.negatives], -2), dim=-1)
        targets = torch.nn.functional.pad(support.members, (0, negatives))
        # However many negatives there are, together they weigh no more than the examples.
        penalties = torch.full((examples + negatives,), _RIDGE_PENALTY, device=prototypes.device)
        penalties[examples:] *= max(1, negatives / max(examples, prototypes.shape[-2]))
        detectors = detectors + config.negative_weight * _correction(detectors, rows, targets, penalties)
    # A true pair is less like the prototype of few examples than that of many.
    return Classifier(prototypes, weights, detectors, config.none_score - config.none_drop / (support.counts[:, 0] + 1))


def score(config: Any, queries: Tensor, classifier: Classifier, allowed: Tensor | None) -> tuple[Tensor, Tensor]:
    logits = config.scale * _products(queries, classifier.weights)
    if allowed is not None:
        logits = logits.masked_fill(~allowed, -torch.inf)
    margins = _products(normalize(queries, dim=-1), classifier.detectors) - classifier.thresholds
    # The best relation's margin, as a weighted mean so that a near tie makes no jump.
    return logits, logits.amax(-1) - _NONE_SCALE * (logits.softmax(-1) * margins).sum(-1)


def _products(queries: Tensor, weights: Tensor) -> Tensor:
    return linear(queries, weights, None) if weights.ndim == 2 and len(queries) else queries @ weights.mT


def _correction(weights: Tensor, rows: Tensor, targets: Tensor, penalties: Tensor) -> Tensor:
    """The ridge regression, [..., N, D], from `rows` [..., R, D] to what their scores lack of `targets` [N, R]."""
    residuals = targets.float().T - rows @ weights.mT
    if rows.shape[-2] <= rows.shape[-1]:
        return torch.linalg.solve(rows @ rows.mT + penalties.diag(), residuals).mT @ rows
    weighted = rows.mT / penalties  # The same solution, in time that grows only linearly with the rows.
    identity = torch.eye(rows.shape[-1], device=rows.device)
    return torch.linalg.solve(weighted @ rows + identity, weighted @ residuals).mT
