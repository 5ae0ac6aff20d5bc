"""Reads any supported file, or a dataset, as pairs, documents or a support set."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..models.records import NO_RELATION, Document, Edge, InputError, Pair, as_record, cuts_a_word, naming
from ..models.support import Support, as_support
from .containers import Raw, plain_text, raw_records
from .formats import corpora
from .formats.brat import brat
from .formats.doccano import doccano
from .formats.label_studio import label_studio
from .formats.prodigy import prodigy
from .report import Report

logger = logging.getLogger(__name__)
Source = str | os.PathLike[str] | Iterable[Any]

_READERS: dict[str, Callable[[Any, Report], Pair | Document | None]] = {
    "fsre": lambda record, _: as_record(record),
    "fewrel": corpora.fewrel,
    "opennre": corpora.opennre,
    "tacred": corpora.tacred,
    "semeval": corpora.semeval,
    "brat": brat,
    "label-studio": label_studio,
    "prodigy": prodigy,
    "doccano": doccano,
    "text": lambda path, _: Document(plain_text(path), [], id=path.name),
}
FORMATS = ("jsonl", "json", "csv", "tsv", "yaml", *_READERS)
_OWN_KEYS = {"text", "head", "tail", "label", "id", "head_type", "tail_type", "entities", "relations", "documents"}


class Reader:
    """Reads one source, and keeps the account in `report`.

    Args:
        source: a file, a brat folder, a `datasets.Dataset` or any iterable of records.
        format: one of FORMATS; by default it is told from the content.
        no_relation: labels that mean "no relation" in this source.
        on_error: takes the message for each bad record, which is then skipped. By default a bad record raises.
    """

    def __init__(
        self,
        source: Source,
        format: str | None = None,
        no_relation: Collection[str] = (),
        on_error: Callable[[str], None] | None = None,
    ) -> None:
        if format not in (None, *FORMATS):
            raise InputError(f"unknown format {format!r}; the formats are {', '.join(FORMATS)}")
        self.source, self.format = source, format
        self.no_relation = {no_relation} if isinstance(no_relation, str) else set(no_relation)
        self.report = Report(on_error)
        self._declared = Support()

    def pairs(self, complete: bool = False) -> Iterator[Pair]:
        """Each pair. Of a document, its labelled pairs and, if `complete`, the rest as `no_relation`."""
        for record in self.records():
            if isinstance(record, Pair):
                yield record
            elif record.relations is None:
                self.report.error('a document without "relations" has no pairs to read; use extract')
            else:
                yield from record.labelled_pairs(complete)

    def documents(self, bare: bool = False) -> Iterator[Document]:
        """Each document. A pair is a document with two entities; with `bare`, a text alone is one with none."""
        for record in self.records(bare):
            yield record if isinstance(record, Document) else _as_document(record)

    def labelled(self, complete: bool = False) -> Iterator[Pair]:
        for pair in self.pairs(complete):
            if pair.label is None:
                self.report.error("it has no label")
            else:
                yield pair

    def support(self, complete: bool = False) -> Support:
        examples = as_support(list(self.labelled(complete)))
        support = self._declared.merged(examples)
        if twins := len(support.relations) - len({name.casefold() for name in support.relations}):
            self.report.notices["label(s) kept apart from another that differs only in letter case"] += twins
        if not support.relations:
            raise InputError(f"{self.report.where.split(', ')[0] or 'the support'}: no relation was found")
        return support

    def records(self, bare: bool = False) -> Iterator[Pair | Document]:
        for where, told, value in self._raw():
            self.report.where = where
            found: list[Pair | Document] = []
            with self.report.catching():
                found = self._convert(told, value, bare)
            yield from map(self._counted, found)

    def _raw(self) -> Iterator[Raw]:
        if isinstance(self.source, str | os.PathLike):
            return raw_records(Path(self.source), self.format)
        features = getattr(self.source, "features", None) or {}
        classes = {key: feature.names for key, feature in features.items() if hasattr(feature, "names")}
        return ((f"record {number}", None, _with_names(row, classes)) for number, row in enumerate(self.source, 1))

    def _convert(self, told: str | None, value: Any, bare: bool) -> list[Pair | Document]:
        if isinstance(value, InputError):
            raise value
        if isinstance(value, Mapping):
            value = {_own_key(key, value): item for key, item in value.items() if item is not None}
        format = told or (self.format if self.format in _READERS else _tell(value))
        if format == "fsre" and isinstance(value, Mapping):
            if "text" not in value and value.keys() & {"relations", "documents"}:
                return self._support_file(value)
            if "text" not in value:
                hint = "" if told else '; a support mapping goes under the key "relations"'
                raise InputError(f'it has no "text"{hint}')
            if bare and not value.keys() & {"entities", "head"}:
                value = {**value, "entities": []}
        record = _READERS[format](value, self.report)
        return [record] if record else []

    def _support_file(self, content: Mapping[str, Any]) -> list[Pair | Document]:
        if unknown := content.keys() - {"relations", "documents", "complete"}:
            raise InputError(f"unknown key {min(map(str, unknown))!r}; the keys are relations, documents and complete")
        if not isinstance(content.get("complete", False), bool):
            raise InputError("complete must be true or false")
        with naming("support"):
            support = as_support(content.get("relations"), content.get("documents", ()), content.get("complete", False))
        kept = {name: relation for name, relation in support.relations.items() if name not in self.no_relation}
        self._declared = self._declared.merged(Support(kept))
        groups = {name: relation.examples for name, relation in support.relations.items()}
        groups[NO_RELATION] = support.counter_examples
        return [replace(pair, label=name) for name, pairs in groups.items() for pair in pairs]

    def _counted(self, record: Pair | Document) -> Pair | Document:
        spans = (
            (record.head, record.tail) if isinstance(record, Pair) else map(record.span, range(len(record.entities)))
        )
        if cutting := sum(cuts_a_word(record.text, span) for span in spans):
            self.report.notices["span(s) that cut a word, which may mean shifted offsets"] += cutting
        if isinstance(record, Pair):
            self.report.read["pair(s)"] += 1
            return replace(record, label=NO_RELATION) if record.label in self.no_relation else record
        self.report.read["document(s)"] += 1
        if not record.relations:
            return record
        unlabelled = sum(edge.label is None for edge in record.relations)
        self.report.read["relation(s)"] += sum(1 for _ in record.labelled_pairs())
        self.report.skipped += Counter({"unlabelled relation(s)": unlabelled})
        self.report.skipped += Counter({"relation(s) whose head is the tail": record.loops()})
        edges = [e._replace(label=NO_RELATION) if e.label in self.no_relation else e for e in record.relations]
        return replace(record, relations=edges)


def read_pairs(source: Source, format: str | None = None, no_relation: Collection[str] = ()) -> list[Pair]:
    """The pairs in a file or dataset. A bad record raises; what the format marks as unfinished is logged."""
    return _logged(Reader(source, format, no_relation), lambda reader: list(reader.pairs()))


def read_documents(source: Source, format: str | None = None, no_relation: Collection[str] = ()) -> list[Document]:
    """The documents in a file or dataset."""
    return _logged(Reader(source, format, no_relation), lambda reader: list(reader.documents()))


def read_support(
    source: Source, format: str | None = None, no_relation: Collection[str] = (), complete: bool = False
) -> Support:
    """The support set in a file or dataset. `complete` says that unlabelled pairs of documents have no relation."""
    return _logged(Reader(source, format, no_relation), lambda reader: reader.support(complete))


def _logged(reader: Reader, read: Callable[[Reader], Any]) -> Any:
    result = read(reader)
    logger.log(
        logging.WARNING if reader.report.skipped or reader.report.notices else logging.INFO, reader.report.summary()
    )
    return result


def _with_names(row: Any, classes: dict[str, list[str]]) -> Any:
    """A dataset stores a ClassLabel as a number, and a missing one as -1."""
    named = {key: None if row[key] in (None, -1) else names[row[key]] for key, names in classes.items()}
    return row | named if named else row


def _own_key(key: Any, record: Mapping[Any, Any]) -> Any:
    """People and spreadsheet exports capitalise keys."""
    lower = str(key).strip().lower()
    return lower if lower in _OWN_KEYS and lower not in record else key


def _tell(record: Any) -> str:
    if not isinstance(record, Mapping):
        return "fsre"
    if "subj_start" in record:
        return "tacred"
    if "h" in record and "t" in record:
        return "opennre" if isinstance(record["h"], Mapping) else "fewrel"
    if isinstance(record.get("data"), Mapping) and "text" not in record:
        return "label-studio"
    if any(isinstance(item, Mapping) and "start_offset" in item for item in record.get("entities") or ()):
        return "doccano"
    if not record.keys() & {"entities", "head"} and record.keys() & {"spans", "answer", "_input_hash"}:
        return "prodigy"
    return "fsre"


def _as_document(pair: Pair) -> Document:
    entities = [pair.entity("head"), pair.entity("tail")]
    return Document(pair.text, entities, [Edge(0, 1, pair.label)] if pair.label else None, pair.id)
