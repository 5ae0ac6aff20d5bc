"""Scores queries against prototypes, and decides between the best relation and none.

Neither paper has these steps. A closed-form ridge fit corrects the prototypes by what the support set says: once with
the examples, to tell relations apart, and once with the negatives too, to tell whether a relation holds at all.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad

from .layers import SupportVectors
from .matmul import linear

_RIDGE_PENALTY = 0.3
_NONE_SCALE = 20.0  # Logits for each unit of cosine by which a pair misses its threshold.
_COPY_COSINE, _COPY_SLOPE = 0.97, 3.0


class Classifier(NamedTuple):
    prototypes: Tensor  # [..., N, D], the method's own
    weights: Tensor  # [..., N, D], whose products with a query are its scores
    detectors: Tensor  # [..., N, D], whose products with a query of length 1 must beat the thresholds
    thresholds: Tensor  # [N]
    negatives: Tensor  # [..., M, D], of length 1


def fit(config: Any, prototypes: Tensor, support: SupportVectors) -> Classifier:
    examples, labels, negatives = support.examples, support.labels, normalize(support.negatives, dim=-1)
    if config.relation_vectors != "none":  # A relation's text is one more example.
        examples = torch.cat([examples, support.texts], -2)
        labels = torch.cat([labels, torch.arange(prototypes.shape[-2], device=labels.device)])
    examples = normalize(examples, dim=-1)
    weights, detectors = prototypes, normalize(prototypes, dim=-1)
    if config.ridge_weight:
        weights = weights + config.ridge_weight * _correction(weights, examples, labels, negatives[..., :0, :])
    if negatives.shape[-2]:
        detectors = detectors + config.negative_weight * _correction(detectors, examples, labels, negatives)
    # A true pair is less like the prototype of few examples than that of many.
    thresholds = config.none_score - config.none_drop / (support.counts[:, 0].clamp(min=1) + 1)
    return Classifier(prototypes, weights, detectors, thresholds, negatives)


def score(config: Any, queries: Tensor, classifier: Classifier, allowed: Tensor | None) -> tuple[Tensor, Tensor]:
    logits = config.scale * _products(queries, classifier.weights)
    if allowed is not None:
        logits = logits.masked_fill(~allowed, -torch.inf)
    queries = normalize(queries, dim=-1)
    margins = _products(queries, classifier.detectors) - classifier.thresholds
    # The best relation's margin, as a weighted mean so that a near tie makes no jump.
    margin = (logits.softmax(-1) * margins).sum(-1)
    if classifier.negatives.shape[-2]:  # A fit can outvote one counter-example, but its near copies must follow it.
        margin = margin.minimum(_COPY_SLOPE * (_COPY_COSINE - _products(queries, classifier.negatives).amax(-1)))
    return logits, logits.amax(-1) - _NONE_SCALE * margin


def _products(queries: Tensor, weights: Tensor) -> Tensor:
    return linear(queries, weights, None) if weights.ndim == 2 and len(queries) else queries @ weights.mT


def _correction(weights: Tensor, examples: Tensor, labels: Tensor, negatives: Tensor) -> Tensor:
    """The ridge regression, [..., N, D], to what the scores lack of 1 for a relation's examples and 0 for the rest."""
    relations, width = weights.shape[-2:]
    # However many negatives there are, together they weigh no more than the examples.
    share = min(1, len(labels) / max(1, negatives.shape[-2]))
    rows = torch.cat([examples, negatives * share**0.5], -2) if negatives.shape[-2] else examples
    size = rows.shape[-2]
    penalty = _RIDGE_PENALTY * torch.eye(min(size, width), device=rows.device)
    if size <= width:
        targets = pad(one_hot(labels, relations), (0, 0, 0, size - len(labels)))
        return torch.linalg.solve(rows @ rows.mT + penalty, targets - rows @ weights.mT).mT @ rows
    # The same solution, in time and memory that grow only linearly with the rows.
    gram, sums = rows.mT @ rows, torch.zeros_like(weights).index_add_(-2, labels, examples)
    return torch.linalg.solve(gram + penalty, (sums - weights @ gram).mT).mT
