"""The support set as users write it: relations with examples, descriptions and types, and counter-examples."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .records import (
    MAX_RELATIONS,
    NO_RELATION,
    Document,
    InputError,
    Pair,
    as_label,
    as_name,
    as_pair,
    as_record,
    check_limit,
    is_a,
    naming,
)

logger = logging.getLogger(__name__)
_KEYS = ("description", "examples", "head_types", "tail_types", "symmetric")


@dataclass(frozen=True)
class Relation:
    name: str
    examples: tuple[Pair, ...] = ()
    description: str | None = None
    head_types: frozenset[str] | None = None
    tail_types: frozenset[str] | None = None
    symmetric: bool = False

    @property
    def text(self) -> str:
        """The papers' relation text."""
        name = self.name.replace("_", " ")
        return f"{name}: {self.description}" if self.description else name

    @property
    def views(self) -> tuple[Pair, ...]:
        """The examples, and for a symmetric relation their reversals, which hold too."""
        reversals = tuple(pair.reversed() for pair in self.examples) if self.symmetric else ()
        return tuple(dict.fromkeys(self.examples + reversals))

    def admits(self, head_type: str | None, tail_type: str | None) -> bool:
        """Whether entities of these types can stand in the relation. An entity without a type always can."""
        orders = [(head_type, tail_type), (tail_type, head_type)] if self.symmetric else [(head_type, tail_type)]
        return any(_fits(head, self.head_types) and _fits(tail, self.tail_types) for head, tail in orders)

    def merged(self, other: "Relation") -> "Relation":
        """With the other's examples added, and whatever else it sets in place of ours."""
        settings = {key: getattr(other, key) for key in _KEYS if getattr(other, key)}
        settings["examples"] = tuple(dict.fromkeys(self.examples + other.examples))
        return replace(self, **settings)


@dataclass(frozen=True)
class Support:
    relations: dict[str, Relation] = field(default_factory=dict)
    counter_examples: tuple[Pair, ...] = ()

    def negatives(self) -> list[Pair]:
        """Counter-examples and reversed examples, less any pair that is an example of some relation."""
        positives = {pair: None for relation in self.relations.values() for pair in relation.views}
        candidates = dict.fromkeys([*self.counter_examples, *(pair.reversed() for pair in positives)])
        return [pair for pair in candidates if pair not in positives]

    def merged(self, other: "Support") -> "Support":
        relations = dict(self.relations)
        for name, relation in other.relations.items():
            relations[name] = relations[name].merged(relation) if name in relations else relation
        check_limit(len(relations), MAX_RELATIONS, "relations")
        return Support(relations, tuple(dict.fromkeys(self.counter_examples + other.counter_examples)))

    def digest(self) -> str:
        """A SHA-256 of the content, in which a text that holds many pairs counts once."""
        texts: dict[str, int] = {}
        content = [
            [r.name, r.description, sorted(r.head_types or ()), sorted(r.tail_types or ()), r.symmetric]
            + [[texts.setdefault(pair.text, len(texts)), pair.head, pair.tail] for pair in r.examples]
            for r in [*self.relations.values(), Relation(NO_RELATION, self.counter_examples)]
        ]
        return hashlib.sha256(json.dumps([content, list(texts)]).encode()).hexdigest()

    def to_dict(self) -> dict[str, Any]:
        """The mapping that `as_support` reads back, with marked strings wherever they can hold an example."""
        mapping = {}
        for relation in [*self.relations.values(), Relation(NO_RELATION, self.counter_examples)]:
            fields = {
                "description": relation.description,
                "head_types": sorted(relation.head_types or ()),
                "tail_types": sorted(relation.tail_types or ()),
                "symmetric": relation.symmetric,
                "examples": [
                    pair.marked() or Pair(pair.text, pair.head, pair.tail).to_dict() for pair in relation.examples
                ],
            }
            if relation.examples or relation.name != NO_RELATION:
                mapping[relation.name] = {key: value for key, value in fields.items() if value}
        return mapping


def as_support(value: Any = None, documents: Iterable[Any] = (), complete: bool = False) -> Support:
    """A support set from a mapping of relations or from labelled records, with labelled documents added."""
    if is_a(value, Support):
        support = value
    elif isinstance(value, Mapping):
        support = _from_mapping(value)
    else:
        support = _from_records(() if value is None else value, complete)
    return support.merged(_from_records(documents, complete))


def _from_mapping(mapping: Mapping[Any, Any]) -> Support:
    check_limit(len(mapping) - (NO_RELATION in mapping), MAX_RELATIONS, "relations")
    relations: dict[str, Relation] = {}
    for key, value in mapping.items():
        with naming(f"relation {key!r}"):
            name = as_label(key)
            if not name or name in relations:
                raise InputError("its name is blank or stands twice")
            relations[name] = _as_relation(name, value)
    return _split_off_counter_examples(relations)


def _from_records(records: Iterable[Any], complete: bool) -> Support:
    examples: dict[str, list[Pair]] = {}
    for index, value in enumerate(_as_list(records, "labelled pairs or documents")):
        with naming(f"support record {index}"):
            record: Any = as_record(value)
            is_document = is_a(record, Document)
            if (record.relations if is_document else record.label) is None:
                raise InputError("it has no label")
            if is_document and record.loops():
                logger.warning(
                    "support record %d: skipped %d relation(s) whose head is the tail", index, record.loops()
                )
            for pair in record.labelled_pairs(complete) if is_document else [record]:
                examples.setdefault(str(pair.label), []).append(pair)
    return _split_off_counter_examples({name: Relation(name, tuple(pairs)) for name, pairs in examples.items()})


def _split_off_counter_examples(relations: dict[str, Relation]) -> Support:
    none = relations.pop(NO_RELATION, Relation(NO_RELATION))
    return Support(relations, none.examples)


def _as_relation(name: str, value: Any) -> Relation:
    fields = value if isinstance(value, Mapping) else {"examples": value}
    if unknown := [key for key in fields if key not in _KEYS]:
        raise InputError(f"unknown key {unknown[0]!r}; the keys are {', '.join(_KEYS)}")
    if fields.get("symmetric") not in (None, True, False):
        raise InputError(f"symmetric must be true or false, not {fields['symmetric']!r}")
    examples = []
    for index, example in enumerate(_as_list(fields.get("examples"), "examples")):
        with naming(f"example {index}"):
            examples.append(as_pair(example))
    head_types, tail_types = (_as_types(fields.get(key), key) for key in ("head_types", "tail_types"))
    description = as_name(fields.get("description"), "description")
    return Relation(name, tuple(examples), description, head_types, tail_types, bool(fields.get("symmetric")))


def _as_list(value: Any, what: str) -> Iterable[Any]:
    if value is None:
        return ()
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise InputError(f"expected a list of {what}, not a {type(value).__name__}")
    return value


def _as_types(value: Any, key: str) -> frozenset[str] | None:
    names = (as_name(item, key) for item in ([value] if isinstance(value, str) else _as_list(value, key)))
    return frozenset(name.casefold() for name in names if name) or None


def _fits(kind: str | None, allowed: frozenset[str] | None) -> bool:
    return kind is None or allowed is None or kind.casefold() in allowed
