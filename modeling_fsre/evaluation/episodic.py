"""N-way K-shot accuracy on a split whose sentences are each encoded once."""

import random
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from ..data.episodes import NONE, EpisodeSampler
from ..models.embedder import Embedder
from ..models.layers import SupportVectors
from ..models.records import InputError
from ..models.support import Relation

SETTINGS = ((5, 1), (5, 5), (10, 1), (10, 5))
_VECTORS_AT_ONCE = 1024


def decide(scores: tuple[Tensor, Tensor], allow_none: bool) -> Tensor:
    logits, none_logits = scores
    best, labels = logits.max(-1)
    return labels.masked_fill(none_logits > best, NONE) if allow_none else labels


class EncodedSplit:
    """Relations with all their items, from which any number of episodes are scored without encoding again."""

    def __init__(self, embedder: Embedder, relations: Iterable[Relation]) -> None:
        self.embedder, self.model = embedder, embedder.model
        self.relations = EpisodeSampler(relations, n_way=1, k_shot=0).relations
        self.items = [pair for relation in self.relations for pair in relation.examples]
        self.starts = list(accumulate((len(relation.examples) for relation in self.relations), initial=0))
        self.texts = embedder(list(map(embedder.processor.relation_text, self.relations)))[0]
        self.described = torch.tensor([bool(r.description) for r in self.relations], device=self.texts.device)

    @cached_property
    def vectors(self) -> Tensor:
        return self.embedder(self.items)[0]

    @cached_property
    def reversals(self) -> Tensor:
        return self.embedder([pair.reversed() for pair in self.items])[0]

    @torch.no_grad()
    def predict(
        self, n_way: int, k_shot: int, episodes: int, seed: int = 0, none_rate: float = 0.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The predicted labels, the true ones and the relations that they index, each [episodes, N]."""
        if k_shot == 0 and self.model.config.relation_vectors == "none":
            raise InputError("this model reads no relation text, so it needs examples")
        sampler = EpisodeSampler(self.relations, n_way, k_shot, 1, none_rate, episodes, seed)
        chosen, support, queries, truth = zip(*map(sampler.draw, range(episodes)), strict=True)
        starts, relations, query = torch.tensor(self.starts), torch.tensor(chosen), torch.tensor(queries)
        support_rows = (starts[relations][..., None] + torch.tensor(support, dtype=torch.long)).flatten(1)
        query_rows = starts[query[..., 0]] + query[..., 1]
        labels = torch.arange(n_way, device=self.texts.device).repeat_interleave(k_shot)

        predictions = []
        for part in torch.arange(episodes).split(max(1, _VECTORS_AT_ONCE // (n_way * (k_shot + 1)))):
            rows, own = support_rows[part], relations[part]
            negatives = self.reversals[rows] if none_rate else self.vectors[rows[:, :0]]
            vectors = SupportVectors(self.vectors[rows], labels, self.texts[own], self.described[own], negatives)
            scores = self.model.score(self.vectors[query_rows[part]], self.model.fit(vectors))
            predictions.append(decide(scores, allow_none=none_rate > 0))
        return torch.cat(predictions).cpu(), torch.tensor(truth), relations

    def accuracy(
        self, n_way: int, k_shot: int, episodes: int = 10_000, seed: int = 0, none_rate: float = 0.0
    ) -> dict[str, Any]:
        """The setting with its accuracy and half its 95% interval, in percent. An episode has N queries."""
        from .metric import EpisodeAccuracy  # `evaluate` is slow to import.

        predictions, truth, _ = self.predict(n_way, k_shot, episodes, seed, none_rate)
        score = EpisodeAccuracy(keep_in_memory=True).compute(
            predictions=predictions.tolist(), references=truth.tolist()
        )
        setting = {"n_way": n_way, "k_shot": k_shot, "none_rate": none_rate, "episodes": episodes, "seed": seed}
        return setting | {name: round(value, 2) for name, value in score.items()}

    @torch.no_grad()
    def zero_shot(self, n_way: int, draws: int = 100, seed: int = 0) -> dict[str, Any]:
        """Macro-F1 in percent over all items of N relations known only by their texts, as a mean over draws of N."""
        if not 2 <= n_way <= len(self.relations) or self.model.config.relation_vectors == "none":
            raise InputError(
                f"zero-shot needs a model that reads relation texts, and 2 to {len(self.relations)} relations"
            )
        rng, scores, nothing = random.Random(seed), [], self.texts[:0]
        for _ in range(draws):
            chosen = rng.sample(range(len(self.relations)), n_way)
            support = SupportVectors(nothing, nothing[:, 0].long(), self.texts[chosen], self.described[chosen], nothing)
            classifier = self.model.fit(support)
            logits = (
                self.model.score(self.vectors[self.starts[r] : self.starts[r + 1]], classifier)[0] for r in chosen
            )
            confusion = torch.stack([own.argmax(-1).bincount(minlength=n_way) for own in logits])
            scores.append((2 * confusion.diag() / (confusion.sum(0) + confusion.sum(1))).mean().item())
        return {
            "n_way": n_way,
            "k_shot": 0,
            "draws": draws,
            "seed": seed,
            "macro_f1": round(100 * sum(scores) / draws, 2),
        }
