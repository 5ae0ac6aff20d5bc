"""The records that every reader and interface produces: text with character spans, end exclusive."""

import operator
import re
import reprlib
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, NamedTuple, TypeGuard, TypeVar

NO_RELATION = "no_relation"
MAX_CHARACTERS = 10_000_000
MAX_ENTITIES = 100_000
MAX_RELATIONS = 10_000
MAX_DISTANCE = 200  # The default for the characters between two entities of a document that are paired.

Span = tuple[int, int]
Record = TypeVar("Record")
MARKERS = ("<e1>", "</e1>", "<e2>", "</e2>")
_MARKER = re.compile(r"(</?e[12]>)", re.IGNORECASE)
_WORD_CHARACTER = r"[^\W\u2e80-\U0010ffff]"  # Chinese and Japanese put no spaces between words.
_INSIDE_A_WORD = re.compile(_WORD_CHARACTER * 2)


class InputError(ValueError):
    """Input that cannot be used. The message says which record, and why."""


@contextmanager
def naming(where: str) -> Iterator[None]:
    """Put the record's place in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


@dataclass(frozen=True, slots=True)
class Pair:
    """A head and a tail in a text. Two pairs are equal when they mark the same spans of the same text."""

    text: str
    head: Span
    tail: Span
    label: str | None = field(default=None, compare=False)
    head_type: str | None = field(default=None, compare=False)
    tail_type: str | None = field(default=None, compare=False)
    id: Any = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.head == self.tail:
            raise InputError(f"the head and the tail are the same span, {list(self.head)}")

    def reversed(self) -> "Pair":
        return Pair(self.text, self.tail, self.head, None, self.tail_type, self.head_type, self.id)

    def marked(self) -> str | None:
        """The text with markers around the entities, or None if it already holds something like a marker."""
        if _MARKER.search(self.text):
            return None
        text = self.text
        for offset, marker in sorted(zip((*self.head, *self.tail), MARKERS, strict=True), reverse=True):
            text = text[:offset] + marker + text[offset:]
        return text

    def entity(self, role: str) -> dict[str, Any]:
        """The "head" or the "tail" in the form of a document's entity."""
        (start, end), kind = getattr(self, role), getattr(self, f"{role}_type")
        return {"text": self.text[start:end], "start": start, "end": end} | ({"type": kind} if kind else {})

    def to_dict(self) -> dict[str, Any]:
        fields = {"id": self.id, "text": self.text, "head": list(self.head), "tail": list(self.tail)}
        fields |= {"head_type": self.head_type, "tail_type": self.tail_type, "label": self.label}
        return {key: value for key, value in fields.items() if value is not None}


class Edge(NamedTuple):
    """Indices of two entities. Without a label it is an unfinished arrow: neither an example nor a negative."""

    head: int
    tail: int
    label: str | None


@dataclass(frozen=True)
class Document:
    """A text with its entities. Each entity has `text`, `start` and `end` beside the user's own fields."""

    text: str
    entities: list[dict[str, Any]]
    relations: list[Edge] | None = None  # None: not labelled
    id: Any = None

    def span(self, index: int) -> Span:
        return self.entities[index]["start"], self.entities[index]["end"]

    def pair(self, head: int, tail: int, label: str | None = None) -> Pair:
        head_type, tail_type = self.entities[head].get("type"), self.entities[tail].get("type")
        return Pair(self.text, self.span(head), self.span(tail), label, head_type, tail_type, self.id)

    def distinct(self) -> list[int]:
        """The entities' indices in text order, each span and type once."""
        first = {(self.span(i), entity.get("type")): i for i, entity in reversed(list(enumerate(self.entities)))}
        return sorted(first.values(), key=self.span)

    def nearby(self, max_distance: int) -> Iterator[tuple[int, int]]:
        """Both orders of every two entities with at most `max_distance` characters between them."""
        order = self.distinct()
        starts = [self.span(index)[0] for index in order]
        for place, first in enumerate(order):
            for second in order[place + 1 : bisect_right(starts, self.span(first)[1] + max_distance)]:
                if self.span(first) != self.span(second):
                    yield first, second
                    yield second, first

    def loops(self) -> int:
        """The number of relations from a span to itself, which no pair can hold."""
        return sum(self.span(edge.head) == self.span(edge.tail) for edge in self.relations or ())

    def labelled_pairs(self, complete: bool = False) -> Iterator[Pair]:
        """A pair for each labelled relation and, if the labels are `complete`, `no_relation` for the nearby rest."""
        drawn = set()
        for head, tail, label in self.relations or ():
            drawn.add((self.span(head), self.span(tail)))
            if label and self.span(head) != self.span(tail):
                yield self.pair(head, tail, label)
        if complete and self.relations is not None:
            for head, tail in self.nearby(MAX_DISTANCE):
                if (self.span(head), self.span(tail)) not in drawn:
                    yield self.pair(head, tail, NO_RELATION)


def is_a(value: Any, kind: type[Record]) -> TypeGuard[Record]:
    """isinstance for our own classes, of which a checkpoint's remote code has separate copies."""
    return type(value).__name__ == kind.__name__ and is_dataclass(value)


def as_pair(value: Any) -> Pair:
    """A pair from any of the forms that users give."""
    if is_a(value, Pair):
        return value
    if isinstance(value, str):
        return parse_marked(value)
    if not isinstance(value, Mapping):
        raise InputError(f"a pair is a string with <e1> and <e2> markers or a mapping, not {reprlib.repr(value)}")
    text, head, tail = as_text(value.get("text")), value.get("head"), value.get("tail")
    if head is None and tail is None:
        if value.get("entities") is not None:
            raise InputError("this is a document with entities, not a pair; use extract")
        pair = parse_marked(text)
    else:
        pair = Pair(text, as_span(head, text, "head"), as_span(tail, text, "tail"))
    head_type = _type_of(head) or as_name(value.get("head_type"), "head_type")
    tail_type = _type_of(tail) or as_name(value.get("tail_type"), "tail_type")
    label = as_label(value.get("label"))
    return replace(pair, label=label, head_type=head_type, tail_type=tail_type, id=value.get("id"))


def as_document(value: Any) -> Document:
    if is_a(value, Document):
        return value
    if not isinstance(value, Mapping) or not isinstance(value.get("entities"), list | tuple):
        raise InputError('a document is a mapping with "text" and a list of "entities"')
    text = as_text(value.get("text"))
    check_limit(len(value["entities"]), MAX_ENTITIES, "entities in one document")
    entities = [as_entity(entity, text, f"entity {index}") for index, entity in enumerate(value["entities"])]
    relations = value.get("relations")
    if relations is not None:
        if not isinstance(relations, list | tuple):
            raise InputError('"relations" must be a list')
        relations = [_as_edge(edge, len(entities), index) for index, edge in enumerate(relations)]
    return Document(text, entities, relations, value.get("id"))


def as_record(value: Any) -> Pair | Document:
    is_document = isinstance(value, Mapping) and value.get("entities") is not None and value.get("head") is None
    return as_document(value) if is_document or is_a(value, Document) else as_pair(value)


def parse_marked(marked: str) -> Pair:
    """The pair in a string with <e1>...</e1> around the head and <e2>...</e2> around the tail."""
    pieces = _MARKER.split(as_text(marked))
    found = [piece.lower() for piece in pieces[1::2]]
    for marker in MARKERS:
        if found.count(marker) != 1:
            raise InputError(f"a pair needs exactly one {marker}; {reprlib.repr(marked)} has {found.count(marker)}")
    text = "".join(pieces[::2])
    offset = {marker: sum(map(len, pieces[: 2 * place + 1 : 2])) for place, marker in enumerate(found)}
    offsets = [offset[marker] for marker in MARKERS]
    return Pair(text, as_span(offsets[:2], text, "head"), as_span(offsets[2:], text, "tail"))


def as_text(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f'"text" must be a string, not {reprlib.repr(value)}')
    check_limit(len(value), MAX_CHARACTERS, "characters in one text")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"character {error.start} is not valid UTF-8; save the text as UTF-8") from None
    return value


def as_span(value: Any, text: str, role: str) -> Span:
    """A checked span from [start, end], {"start", "end"} or a string that occurs once."""
    if isinstance(value, str):
        return _find_once(value.strip(), text, role)
    try:
        start, end = map(_whole, (value["start"], value["end"]) if isinstance(value, Mapping) else value)
    except (TypeError, KeyError, ValueError):
        raise InputError(f"the {role} must be [start, end] in whole numbers, not {reprlib.repr(value)}") from None
    if not 0 <= start < end <= len(text):
        raise InputError(f"the {role} [{start}, {end}] is not a span within the text's {len(text)} characters")
    covered, stored = text[start:end], value.get("text") if isinstance(value, Mapping) else None
    if covered.isspace():
        raise InputError(f"the {role} [{start}, {end}] is blank")
    if stored is not None and not same_words(covered, str(stored)):
        raise InputError(f"the {role} [{start}, {end}] covers {reprlib.repr(covered)}, not {reprlib.repr(stored)}")
    return start, end


def as_entity(value: Any, text: str, role: str) -> dict[str, Any]:
    if isinstance(value, list | tuple) and len(value) == 3:
        value = dict(zip(("start", "end", "type"), value, strict=True))
    start, end = as_span(value, text, role)
    own = value if isinstance(value, Mapping) else {}
    # A token-classification pipeline gives NumPy scalars, which JSON cannot hold.
    own = {key: item.item() if getattr(item, "ndim", None) == 0 else item for key, item in own.items() if key != "type"}
    kind = _type_of(value)
    return own | {"text": text[start:end], "start": start, "end": end} | ({"type": kind} if kind else {})


def as_name(value: Any, what: str) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"the {what} must be a string, not {reprlib.repr(value)}")
    with naming(f"the {what}"):
        return as_text(str(value)).strip() or None


def as_label(value: Any) -> str | None:
    label = as_name(value, "label")
    return NO_RELATION if label and label.lower().replace(" ", "_") == NO_RELATION else label


def same_words(first: str, second: str) -> bool:
    """Equal up to case and spacing, which corpora change in the entity names that they store."""
    return "".join(first.casefold().split()) == "".join(second.casefold().split())


def cuts_a_word(text: str, span: Span) -> bool:
    return any(edge and _INSIDE_A_WORD.match(text, edge - 1) for edge in span)


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} is over the limit of {limit:,}")


def _whole(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError
    return int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)


def _type_of(entity: Any) -> str | None:
    if not isinstance(entity, Mapping):
        return None
    return as_name(entity.get("type") or entity.get("entity_group") or entity.get("label"), "entity type")


def _find_once(name: str, text: str, role: str) -> Span:
    if not name:
        raise InputError(f"the {role} is blank")
    before = f"(?<!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, name[0]) else ""
    after = f"(?!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, name[-1]) else ""
    spans = [match.span(1) for match in re.finditer(f"{before}(?=({re.escape(name)}){after})", text)]
    if not spans:
        raise InputError(f"the {role} {reprlib.repr(name)} is not in the text as a whole word")
    if len(spans) > 1:
        places = ", ".join(str(list(span)) for span in spans[:10])
        raise InputError(f"the {role} {reprlib.repr(name)} is ambiguous: it stands at {places}; give its offsets")
    return spans[0]


def _as_edge(value: Any, entities: int, index: int) -> Edge:
    try:
        head, tail = _whole(value["head"]), _whole(value["tail"])
    except (TypeError, KeyError):
        raise InputError(f'relation {index} needs entity indices as "head" and "tail"') from None
    if not (0 <= head < entities and 0 <= tail < entities):
        raise InputError(f"relation {index} links entities {head} and {tail}, but there are {entities}, from 0")
    return Edge(head, tail, as_label(value.get("label")))
