"""From documents to the pairs that are worth scoring, and from their labels back to relations."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

from .records import NO_RELATION, Document, Pair
from .support import Support

T = TypeVar("T")


class Relations(list[dict[str, Any]]):
    """The relations found in one document, with the count of ordered pairs that were scored and that were left out."""

    scored = 0
    too_far = 0
    wrong_types = 0

    def to_dict(self, id: Any) -> dict[str, Any]:
        """The document's line in the output of the command line and the endpoint."""
        left_out = {"too_far": self.too_far, "wrong_types": self.wrong_types}
        return {"id": id, "relations": list(self), "scored": self.scored, "left_out": left_out}


def extract(
    documents: Iterable[Document],
    support: Support,
    label: Callable[[list[Pair]], list[list[dict[str, Any]]]],
    max_distance: int,
    one_way: bool,
    chunk_size: int,
) -> Iterator[Relations]:
    """Each document's relations, in order. Pairs are labelled in chunks that run across documents.

    A symmetric relation found in both directions gives only its better edge, and with `one_way` any relation does.
    """
    admitted: dict[tuple[str | None, str | None], bool] = {}
    open_documents: deque[Relations] = deque()
    chunk: list[tuple[Relations, Document, int, int, Pair]] = []

    def flush(still_open: int) -> Iterator[Relations]:
        for (found, document, head, tail, _), (answer, *_) in zip(chunk, label([c[-1] for c in chunk]), strict=True):
            if answer["label"] != NO_RELATION:
                entities = {"head": dict(document.entities[head]), "tail": dict(document.entities[tail])}
                found.append({"id": document.id, **entities, **answer})
        chunk.clear()
        while len(open_documents) > still_open:
            yield _better_directions(open_documents.popleft(), support, one_way)

    for document in documents:
        found = Relations()
        open_documents.append(found)
        for head, tail in document.nearby(max_distance):
            pair = document.pair(head, tail)
            if (kinds := (pair.head_type, pair.tail_type)) not in admitted:
                admitted[kinds] = any(relation.admits(*kinds) for relation in support.relations.values())
            if not admitted[kinds]:
                found.wrong_types += 1
                continue
            found.scored += 1
            chunk.append((found, document, head, tail, pair))
            if len(chunk) == chunk_size:
                yield from flush(still_open=1)
        spans = Counter(map(document.span, document.distinct()))
        found.too_far = spans.total() ** 2 - sum(n * n for n in spans.values()) - found.scored - found.wrong_types
        if len(open_documents) >= chunk_size:
            yield from flush(still_open=0)
    yield from flush(still_open=0)


def _better_directions(found: Relations, support: Support, one_way: bool) -> Relations:
    def key(edge: dict[str, Any]) -> Hashable:
        spans = [(edge[role]["start"], edge[role]["end"]) for role in ("head", "tail")]
        return edge["label"], *(sorted(spans) if one_way or support.relations[edge["label"]].symmetric else spans)

    found[:] = best_of_each(found, key, score=lambda edge: edge["score"])
    return found


def best_of_each(items: Iterable[T], key: Callable[[T], Hashable], score: Callable[[T], float]) -> list[T]:
    """Of the items that share a key, the one with the highest score, and on a tie the first."""
    best: dict[Hashable, T] = {}
    for item in items:
        if (name := key(item)) not in best or score(item) > score(best[name]):
            best[name] = item
    return list(best.values())
