"""Conversions from other tools' offsets to ours, and the document that annotation tools have in common."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from ...models.records import (
    MAX_ENTITIES,
    Document,
    Edge,
    InputError,
    Pair,
    Span,
    as_entity,
    as_label,
    as_span,
    as_text,
    check_limit,
    same_words,
)
from ..report import Report


def token_pair(tokens: Sequence[str], head: Span, tail: Span, names: Sequence[str | None] = (None, None)) -> Pair:
    """The pair for two token ranges, end exclusive. Tokens are joined by spaces, and blank ones dropped."""
    if isinstance(tokens, str):
        raise InputError("the tokens must be a list")
    words = [token.strip() for token in tokens]
    text = as_text(" ".join(filter(None, words)))
    spans = []
    for role, (first, stop), name in zip(("head", "tail"), (head, tail), names, strict=True):
        if not 0 <= first < stop <= len(words):
            hint = "; these look like character offsets" if len(words) < stop <= len(text) else ""
            raise InputError(f"the {role} [{first}, {stop}] is not a span within the {len(words)} tokens{hint}")
        covered = " ".join(filter(None, words[first:stop]))
        if not covered:
            raise InputError(f"the {role} is blank")
        if name and not same_words(covered, name):
            raise InputError(f"the {role} [{first}, {stop}] covers {covered!r}, not {name!r}")
        start = sum(len(word) + 1 for word in words[:first] if word)
        spans.append((start, start + len(covered)))
    return Pair(text, spans[0], spans[1])


def from_utf16(text: str, span: Span) -> Span | None:
    """Offsets in UTF-16 units, as browsers count, in code points. None if they cut a character or leave the text."""
    wide = _wide_characters(text)
    start, end = (offset - bisect_left(wide, offset) for offset in span)
    cuts = any(bisect_left(wide, offset) != bisect_left(wide, offset - 1) for offset in span)
    return (start, end) if not cuts and 0 <= start <= end <= len(text) else None


@lru_cache(maxsize=1)
def _wide_characters(text: str) -> list[int]:
    """The UTF-16 offsets of the characters that take two units."""
    return [match.start() + earlier for earlier, match in enumerate(re.finditer("[\U00010000-\U0010ffff]", text))]


def locate(text: str, span: Span, stored: str | None) -> Span:
    """The span in code points, or else in UTF-16 units, whichever covers the stored entity text."""
    if stored is None:
        return span
    for reading in (span, from_utf16(text, span)):
        if reading and same_words(text[slice(*reading)], stored):
            return reading
    raise InputError(f"the span {list(span)} covers {text[slice(*span)]!r}, not {stored!r}")


def entity(text: str, span: Span, kind: str | None) -> dict[str, Any]:
    """An entity without the spaces that a mouse selection takes along."""
    start, end = as_span(span, text, "entity")
    covered = text[start:end]
    start += len(covered) - len(covered.lstrip())
    return as_entity([start, start + len(covered.strip()), kind], text, "entity")


def document(
    text: str, entities: dict[Any, dict[str, Any]], arrows: Iterable[tuple[Any, Any, Any]], name: Any, report: Report
) -> Document:
    """The document for entities by their ids, and (from id, to id, label) arrows."""
    check_limit(len(entities), MAX_ENTITIES, "entities in one document")
    distinct = {_key(found): found for found in entities.values()}
    index = {key: place for place, key in enumerate(distinct)}
    edges: dict[Edge, None] = {}
    for head, tail, label in arrows:
        if head not in entities or tail not in entities:
            report.error(f"the relation {label!r} from {head!r} to {tail!r} links a missing or unreadable entity")
            continue
        edge = Edge(index[_key(entities[head])], index[_key(entities[tail])], as_label(label))
        if edge in edges:
            report.skipped["repeated relation(s)"] += 1
        edges[edge] = None
    return Document(text, list(distinct.values()), list(edges), name)


def _key(found: dict[str, Any]) -> tuple[int, int, str | None]:
    return found["start"], found["end"], found.get("type")
