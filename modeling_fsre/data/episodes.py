"""Seeded N-way K-shot episodes, and their collator."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils.data import Dataset

from ..models.records import InputError, Pair
from ..models.support import Relation

NONE = -1  # The label of a query that has none of the episode's relations.


@dataclass(frozen=True)
class Episode:
    """Each relation with its K examples, and queries whose labels index the relations."""

    relations: tuple[Relation, ...]
    queries: tuple[Pair, ...]
    labels: tuple[int, ...]

    def rotations(self) -> list["Episode"]:
        """This episode, and one for each other way to pick K support items in turn from a relation's items.

        They share their sentences, so they cost no further encoding.
        """
        labelled = list(zip(self.queries, self.labels, strict=True))
        pools = [[*r.examples, *(q for q, label in labelled if label == n)] for n, r in enumerate(self.relations)]
        others = [(query, label) for query, label in labelled if label == NONE]
        episodes = []
        for turn in range(max(map(len, pools))):
            relations, queries = [], list(others)
            for number, (relation, pool) in enumerate(zip(self.relations, pools, strict=True)):
                turned, k_shot = pool[turn:] + pool[:turn], len(relation.examples)
                relations.append(replace(relation, examples=tuple(turned[:k_shot])))
                queries += [(query, number) for query in turned[k_shot:]]
            episodes.append(Episode(tuple(relations), tuple(q for q, _ in queries), tuple(n for _, n in queries)))
        return episodes


class EpisodeSampler(Dataset[Episode]):
    """A map-style dataset whose item i depends only on the seed and i.

    Args:
        relations: the relations to draw from, each with all its items as examples.
        n_way, k_shot, n_query: relations in an episode, and support items and queries for each.
        none_rate: the chance that a query is replaced by an item of a relation outside the episode.
        episodes: the dataset's length.
        uneven: a relation with too few items gives fewer support items and queries, where it would be an error.
    """

    def __init__(
        self,
        relations: Iterable[Relation],
        n_way: int,
        k_shot: int,
        n_query: int = 1,
        none_rate: float = 0.0,
        episodes: int = 10_000,
        seed: int | str = 0,
        uneven: bool = False,
    ) -> None:
        self.relations = [replace(relation, examples=tuple(dict.fromkeys(relation.examples))) for relation in relations]
        if min(n_way, n_query, episodes) < 1 or k_shot < 0 or not 0 <= none_rate <= 1:
            raise InputError("n_way, n_query and episodes must be positive, k_shot at least 0 and none_rate within 0-1")
        if n_way + (none_rate > 0) > len(self.relations):
            more = ", and one more for none of the above" if none_rate else ""
            raise InputError(
                f"{n_way}-way episodes need {n_way} relations{more}; {len(self.relations)} relations are available"
            )
        for relation in self.relations:
            if len(relation.examples) < (1 if uneven else k_shot + n_query):
                raise InputError(
                    f"{relation.name!r} has {len(relation.examples)} examples; episodes need {k_shot + n_query}"
                )
        self.n_way, self.k_shot, self.n_query, self.none_rate = n_way, k_shot, n_query, none_rate
        self.episodes, self.seed = episodes, seed

    def __len__(self) -> int:
        return self.episodes

    def __getitem__(self, number: int) -> Episode:
        if not 0 <= number < self.episodes:
            raise IndexError(number)
        chosen, support, queries, labels = self.draw(number)
        relations = [self.relations[r] for r in chosen]
        return Episode(
            tuple(
                replace(r, examples=tuple(r.examples[i] for i in own))
                for r, own in zip(relations, support, strict=True)
            ),
            tuple(self.relations[r].examples[i] for r, i in queries),
            tuple(labels),
        )

    def draw(self, number: int) -> tuple[list[int], list[list[int]], list[tuple[int, int]], list[int]]:
        """An episode as indices: its relations, their support items, (relation, item) queries, and their labels."""
        rng = random.Random(f"{self.seed}/{number}")
        chosen = rng.sample(range(len(self.relations)), self.n_way)
        support, queries = [], []
        for label, relation in enumerate(chosen):
            size = len(self.relations[relation].examples)
            items = rng.sample(range(size), min(size, self.k_shot + self.n_query))
            k_shot = min(self.k_shot, max(1, len(items) - 1))
            support.append(items[:k_shot])
            for item in items[k_shot:]:
                if self.none_rate and rng.random() < self.none_rate:
                    other = rng.choice([r for r in range(len(self.relations)) if r not in chosen])
                    queries.append(((other, rng.randrange(len(self.relations[other].examples))), NONE))
                else:
                    queries.append(((relation, item), label))
        rng.shuffle(queries)
        return chosen, support, [query for query, _ in queries], [label for _, label in queries]


@dataclass
class EpisodeCollator:
    """Turns episodes of one shape into the arguments of the model's `forward`. A sequence is encoded once.

    Args:
        processor: the model's processor.
        with_text: False for a model that reads no relation text, which is then not encoded.
        with_reversals: adds the reversed examples as negatives, as the pipeline does.
    """

    processor: Any
    with_text: bool = True
    with_reversals: bool = False

    def __call__(self, episodes: Sequence[Episode]) -> dict[str, torch.Tensor]:
        rows: dict[Pair | str, int] = {}

        def index(items: Callable[[Episode], Iterable[Pair | str]]) -> torch.Tensor:
            found = [[rows.setdefault(item, len(rows)) for item in items(episode)] for episode in episodes]
            return torch.tensor(found, dtype=torch.long)

        def examples(episode: Episode) -> list[Pair]:
            return [pair for relation in episode.relations for pair in relation.examples]

        classes = [number for number, relation in enumerate(episodes[0].relations) for _ in relation.examples]
        batch = {
            "query_index": index(lambda episode: episode.queries),
            "support_index": index(examples),
            "support_labels": torch.tensor(classes, dtype=torch.long),
            "labels": torch.tensor([episode.labels for episode in episodes], dtype=torch.long),
        }
        if self.with_text:
            batch["text_index"] = index(lambda episode: map(self.processor.relation_text, episode.relations))
            batch["described"] = torch.tensor([[bool(r.description) for r in e.relations] for e in episodes])
        if self.with_reversals:
            batch["negative_index"] = index(lambda episode: (pair.reversed() for pair in examples(episode)))
        return self.processor.tokenize(list(rows))[0] | batch
