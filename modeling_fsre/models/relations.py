"""A support set that is encoded once, and can change without being encoded again."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from .classifier import Classifier
from .embedder import Embedder
from .layers import SupportVectors
from .records import NO_RELATION, InputError, Pair, as_pair
from .support import Support, as_support


@dataclass(frozen=True)
class Encoded:
    """One state of a support set. It never changes, so a call that is under way is safe from `add` and `remove`."""

    support: Support
    vectors: SupportVectors
    classifier: Classifier
    examples: dict[str, tuple[list[Pair], Tensor]]  # by label, with no_relation

    def allowed(self, pairs: list[Pair]) -> Tensor:
        """[pairs, relations]: whether the entities' types fit."""
        kinds: dict[tuple[str | None, str | None], int] = {}
        index = [kinds.setdefault((pair.head_type, pair.tail_type), len(kinds)) for pair in pairs]
        fits = [[relation.admits(*kind) for relation in self.support.relations.values()] for kind in kinds]
        return torch.tensor(fits, dtype=torch.bool)[index]

    def nearest(self, vector: Tensor, label: str) -> dict[str, Any] | None:
        """The example of `label` that is most like the vector."""
        pairs, vectors = self.examples[label]
        if not pairs:
            return None
        similarity, index = torch.cosine_similarity(vectors, vector[None]).max(0)
        return replace(pairs[int(index)], label=label).to_dict() | {"similarity": similarity.item()}


class PreparedRelations:
    """What `extractor.prepare` returns. Pass it as `support=`. Iterating gives the relations' names."""

    def __init__(self, embedder: Embedder, support: Support) -> None:
        self.embedder = embedder
        self._vectors: dict[Pair | str, Tensor] = {}
        self._lock = threading.Lock()
        self._encode(support)

    def __iter__(self) -> Iterator[str]:
        return iter(self.encoded.support.relations)

    def __len__(self) -> int:
        return len(self.encoded.support.relations)

    def add(self, support: Any = None, documents: Iterable[Any] = (), complete: bool = False) -> None:
        """Add relations, or examples and settings to those that exist. Takes what `prepare` takes."""
        with self._lock:
            self._encode(self.encoded.support.merged(as_support(support, documents, complete)))

    def remove(self, name: str, examples: Iterable[Any] | None = None) -> None:
        """Remove a relation, or only some of its examples. `no_relation` names the counter-examples."""
        with self._lock:
            relations, counter = dict(self.encoded.support.relations), self.encoded.support.counter_examples
            if name != NO_RELATION and name not in relations:
                raise InputError(f"there is no relation {name!r}")
            present = counter if name == NO_RELATION else relations[name].examples
            gone = set(present if examples is None else map(as_pair, examples))
            if gone - set(present):
                raise InputError(f"{name!r} has no such example")
            kept = tuple(pair for pair in present if pair not in gone)
            if name == NO_RELATION:
                counter = kept
            elif examples is None:
                del relations[name]
            else:
                relations[name] = replace(relations[name], examples=kept)
            self._encode(Support(relations, counter))

    @torch.no_grad()
    def _encode(self, support: Support) -> None:
        relations, model = list(support.relations.values()), self.embedder.model
        if not relations:
            raise InputError("the support needs at least one relation")
        if model.config.relation_vectors == "none" and (bare := [r.name for r in relations if not r.examples]):
            raise InputError(f"{bare[0]!r} has no example, and this model does not read descriptions")
        groups = {relation.name: list(relation.views) for relation in relations} | {NO_RELATION: support.negatives()}
        texts = list(map(self.embedder.processor.relation_text, relations))
        items: list[Pair | str] = [*(pair for pairs in groups.values() for pair in pairs), *texts]

        new = [item for item in dict.fromkeys(items) if item not in self._vectors]
        known = self._vectors | dict(zip(new, self.embedder(new)[0], strict=True))
        matrix = torch.stack([known[item] for item in items])
        *by_label, text_vectors = matrix.split([*map(len, groups.values()), len(texts)])
        labels = [number for number, relation in enumerate(relations) for _ in groups[relation.name]]
        vectors = SupportVectors(
            examples=matrix[: len(labels)],
            labels=torch.tensor(labels, dtype=torch.long, device=matrix.device),
            texts=text_vectors,
            described=torch.tensor([bool(relation.description) for relation in relations], device=matrix.device),
            negatives=by_label[-1],
        )
        examples = {label: (pairs, rows) for (label, pairs), rows in zip(groups.items(), by_label, strict=True)}
        self.encoded = Encoded(support, vectors, model.fit(vectors), examples)
        self._vectors = dict(zip(items, matrix, strict=True))
