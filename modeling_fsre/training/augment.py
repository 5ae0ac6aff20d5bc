"""Makes FewRel's episodes look like real text: unrelated pairs, unknown names, and shorter and longer context.

FewRel can nearly be solved from the entities' types. So most negatives here keep the types right, and only the
sentence tells them from a true pair.
"""

import random
import re
from collections.abc import Callable
from dataclasses import replace

from ..data.episodes import NONE, Episode
from ..models.records import Pair, Span
from ..models.support import Relation

# Runs of capitalised words after the first word, and years: a rough stand-in for a sentence's other entities.
_NAME = re.compile(r"(?<= )(?:[A-Z][\w-]+(?: [A-Z][\w-]+)*|\d{4}\b)")
_VERB = re.compile(r"\b(?:(is|was|are|were|has|had) |[a-z]{3,}ed (?!by))")
_NEGATION_REACH = 40  # Between entities further apart, a verb is seldom the one that links them.
_GAP = 4  # Names this close to an entity are often part of it, or in a list with it, and share its relation.
_JOINTS = (" . ", " . ", " . ", " , and ", " , but ", " , while ", " ; ", " after ")
_ROLES = ("head", "tail")


def without_descriptions(episode: Episode, rate: float, rng: random.Random) -> Episode:
    relations = (replace(r, description=None) if rng.random() < rate else r for r in episode.relations)
    return replace(episode, relations=tuple(relations))


def add_negatives(episode: Episode, negatives: list[Pair]) -> Episode:
    return replace(episode, queries=(*episode.queries, *negatives), labels=episode.labels + (NONE,) * len(negatives))


def made_negatives(episode: Episode, count: int, rng: random.Random) -> list[Pair]:
    """Pairs without a relation, each made from one of the episode's queries."""
    sources = list(zip(episode.queries, episode.labels, strict=True))
    chosen = rng.sample(sources, min(count, len(sources)))
    return [_negative(pair, episode.relations[label], rng) for pair, label in chosen]


def with_context(episode: Episode, rate: float, rng: random.Random) -> Episode:
    """Joins some queries to another sentence."""
    return _changed(episode, rate, rng, lambda pair: _lengthened(pair, rng.choice(episode.queries), rng))


def with_disguises(episode: Episode, rate: float, rng: random.Random) -> Episode:
    """Cuts some queries down to the words around their entities, and gives some entities made-up names."""
    episode = _changed(episode, rate, rng, lambda pair: _cropped(pair, rng))
    return _changed(episode, rate, rng, lambda pair: _renamed(pair, rng))


def _changed(episode: Episode, rate: float, rng: random.Random, change: Callable[[Pair], Pair]) -> Episode:
    return replace(episode, queries=tuple(change(q) if rate and rng.random() < rate else q for q in episode.queries))


def _negative(pair: Pair, relation: Relation, rng: random.Random) -> Pair:
    peer, role, kind = rng.choice(relation.examples), rng.choice(_ROLES), rng.random()
    first, second = sorted([pair.head, pair.tail])
    verb = _VERB.search(pair.text, first[1], second[0]) if second[0] - first[1] < _NEGATION_REACH else None
    if verb and rng.random() < 0.4:
        at = verb.end() if verb[1] else verb.start()
        return _edited(pair, (at, at), rng.choice(["not ", "not ", "never "] if verb[1] else ["did not ", "never "]))
    if kind < 0.2 and not relation.symmetric:
        return _renamed(pair.reversed(), rng) if kind < 0.1 else pair.reversed()
    own = {_name(pair, "head"), _name(pair, "tail")}
    others = [m.span() for m in _NAME.finditer(pair.text) if m[0] not in own and _apart(m.span(), pair)]
    if kind < 0.65 and others:  # Another name of the sentence, which half the time becomes one of the right type.
        moved = _with_span(pair, role, rng.choice(others))
        return _edited(moved, getattr(moved, role), _name(peer, role)) if kind < 0.42 else moved
    # An entity of the right type in another clause or sentence.
    joined, other = _joined(_cropped(pair, rng), _cropped(peer, rng), rng)
    return _with_span(joined, role, getattr(other, role))


def _lengthened(pair: Pair, other: Pair, rng: random.Random) -> Pair:
    if rng.random() < 0.75:
        return _joined(pair, _cropped(other, rng), rng)[0]
    # The head is marked where the neighbouring sentence names it.
    joined, neighbour = _joined(pair, _cropped(_edited(other, other.head, _name(pair, "head")), rng), rng, " . ")
    return replace(joined, head=neighbour.head)


def _joined(pair: Pair, other: Pair, rng: random.Random, joint: str | None = None) -> tuple[Pair, Pair]:
    """Both pairs in one text, in a random order."""
    first, second = (pair, other) if (in_order := rng.random() < 0.5) else (other, pair)
    end = max(len(first.text.rstrip(". ")), first.head[1], first.tail[1])
    second = _edited(second, (0, 0), first.text[:end] + (joint or rng.choice(_JOINTS)))
    first = replace(first, text=second.text)
    return (first, second) if in_order else (second, first)


def _cropped(pair: Pair, rng: random.Random) -> Pair:
    start, end = min(pair.head[0], pair.tail[0]), max(pair.head[1], pair.tail[1])
    before, after = (
        pair.text[:start].split()[::-1][: rng.randrange(4)][::-1],
        pair.text[end:].split()[: rng.randrange(4)],
    )
    closed = _edited(pair, (end, len(pair.text)), " ".join(["", *after]).rstrip(". ,") + " .")
    return _edited(closed, (0, start), " ".join([*before, ""]))


def _renamed(pair: Pair, rng: random.Random) -> Pair:
    for role in _ROLES if max(pair.head[0], pair.tail[0]) >= min(pair.head[1], pair.tail[1]) else ():
        if _name(pair, role)[0].isupper():
            word = "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randrange(2, 4)))
            pair = _edited(pair, getattr(pair, role), word.title() + rng.choice(["", "n", "r", "s", "x"]))
    return pair


def _edited(pair: Pair, span: Span, words: str) -> Pair:
    """The pair with `words` in place of a span, which is an entity or lies outside both."""
    start, end = span
    shift = len(words) - (end - start)
    head, tail = ((a + shift * (a >= end), b + shift * (b >= end and b > start)) for a, b in (pair.head, pair.tail))
    return Pair(pair.text[:start] + words + pair.text[end:], head, tail)


def _with_span(pair: Pair, role: str, span: Span) -> Pair:
    return replace(pair, head=span) if role == "head" else replace(pair, tail=span)


def _name(pair: Pair, role: str) -> str:
    return pair.text[slice(*getattr(pair, role))]


def _apart(span: Span, pair: Pair) -> bool:
    return all(span[1] + _GAP <= start or end + _GAP <= span[0] for start, end in (pair.head, pair.tail))
