"""Makes FewRel's episodes look like real text: unrelated pairs, longer context, and pairs across sentences."""

import random
import re
from dataclasses import replace

from ..data.episodes import NONE, Episode
from ..models.records import Pair, Span
from ..models.support import Relation

# Runs of capitalised words after the first word, and years: a rough stand-in for a sentence's other entities.
_ENTITY = re.compile(r"(?<= )(?:[A-Z][\w-]+(?: [A-Z][\w-]+)*|\d{4}\b)")
_VERB = re.compile(r"\b(?:(is|was|are|were|has|had) |[a-z]{3,}ed (?!by))")
_NEGATION_REACH = 40  # Between entities further apart, a verb is seldom the one that links them.
_GAP = 4  # Names this close to an entity are often part of it, or in a list with it, and share its relation.


def without_descriptions(episode: Episode, rate: float, rng: random.Random) -> Episode:
    relations = (replace(r, description=None) if rng.random() < rate else r for r in episode.relations)
    return replace(episode, relations=tuple(relations))


def with_negatives(episode: Episode, count: int, rng: random.Random) -> Episode:
    """Adds queries without a relation, each made from one of the episode's own sentences."""
    sources = [(episode.relations[n], q) for q, n in zip(episode.queries, episode.labels, strict=True) if n != NONE]
    chosen = rng.sample(sources, min(count, len(sources)))
    return add_negatives(episode, [_negative(*source, rng.choice(sources)[1], rng) for source in chosen])


def add_negatives(episode: Episode, negatives: list[Pair]) -> Episode:
    return replace(episode, queries=(*episode.queries, *negatives), labels=episode.labels + (NONE,) * len(negatives))


def with_context(episode: Episode, rate: float, rng: random.Random) -> Episode:
    """Lengthens some queries with another sentence, keeping their relation."""
    queries = [_lengthened(q, rng.choice(episode.queries), rng) if rng.random() < rate else q for q in episode.queries]
    return replace(episode, queries=tuple(queries))


def _negative(relation: Relation, pair: Pair, other: Pair, rng: random.Random) -> Pair:
    spans = [match.span() for match in _ENTITY.finditer(pair.text)]
    names = {pair.text[slice(*pair.head)], pair.text[slice(*pair.tail)]}
    spans = [s for s in spans if _apart(s, pair.head) and _apart(s, pair.tail) and pair.text[slice(*s)] not in names]
    first, second = sorted([pair.head, pair.tail])
    verb = _VERB.search(pair.text, first[1], second[0]) if second[0] - first[1] < _NEGATION_REACH else None
    if verb and rng.random() < 0.25:
        word = rng.choice(["not ", "never "] if verb[1] else ["did not ", "never "])
        at = verb.end() if verb[1] else verb.start()
        head, tail = (_moved(span, len(word) * (span == second)) for span in (pair.head, pair.tail))
        return Pair(pair.text[:at] + word + pair.text[at:], head, tail)
    kind = rng.random()
    if spans and kind > 0.3:
        return replace(pair, head=rng.choice(spans)) if rng.random() < 0.5 else replace(pair, tail=rng.choice(spans))
    if not relation.symmetric and (kind > 0.1 or other.text == pair.text):
        return pair.reversed()
    # An entity of an unrelated next sentence.
    across = Pair(f"{pair.text} {other.text}", pair.head, _moved(other.tail, len(pair.text) + 1))
    return across if rng.random() < 0.5 else Pair(across.text, _moved(other.head, len(pair.text) + 1), pair.tail)


def _lengthened(pair: Pair, other: Pair, rng: random.Random) -> Pair:
    kind = rng.randrange(3)
    if kind == 0:
        return replace(pair, text=f"{pair.text.rstrip('. ')} , and {other.text}") if _ends_inside(pair) else pair
    if kind == 1:
        before = f"{other.text.rstrip('. ')} , and "
        return Pair(before + pair.text, _moved(pair.head, len(before)), _moved(pair.tail, len(before)))
    # The head is marked where the sentence before names it.
    name, (start, end) = pair.text[slice(*pair.head)], other.head
    before = f"{other.text[:start]}{name}{other.text[end:]} "
    return Pair(before + pair.text, (start, start + len(name)), _moved(pair.tail, len(before)))


def _ends_inside(pair: Pair) -> bool:
    return max(pair.head[1], pair.tail[1]) <= len(pair.text.rstrip(". "))


def _apart(first: Span, second: Span) -> bool:
    return first[1] + _GAP <= second[0] or second[1] + _GAP <= first[0]


def _moved(span: Span, by: int) -> Span:
    return span[0] + by, span[1] + by
