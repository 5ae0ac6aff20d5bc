"""Benchmark corpora, in which a record is one pair: FewRel, OpenNRE, TACRED and SemEval-2010."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...models.records import NO_RELATION, InputError, Pair, as_label, as_name, as_pair, parse_marked
from ..report import Report
from .spans import token_pair

SEMEVAL_SENTENCE = re.compile(r'\s*(\d+)\s+"(.*)"\s*$')
_DIRECTED = re.compile(r"(.+)\(e([12]), ?e[12]\)", re.IGNORECASE)
_OPENNRE_NONE = ("NA", "na", "Other", "Others")


def fewrel(item: Mapping[str, Any], report: Report | None = None) -> Pair:
    """An entity is [name, id, mentions], and a mention lists every token. Like FewRel's kit, take the first."""
    head, tail = ((min(item[role][2][0]), max(item[role][2][0]) + 1) for role in "ht")
    pair = token_pair(item["tokens"], head, tail, (item["h"][0], item["t"][0]))
    return replace(pair, label=as_label(item.get("relation")))


def opennre(item: Mapping[str, Any], report: Report) -> Pair:
    """`pos` counts tokens beside `token` and characters beside `text`; its end is exclusive."""
    head, tail = item["h"], item["t"]
    if item.get("token") is not None:
        pair = token_pair(item["token"], head["pos"], tail["pos"], (head.get("name"), tail.get("name")))
    else:
        spans = ({"start": part["pos"][0], "end": part["pos"][1], "text": part.get("name")} for part in (head, tail))
        pair = as_pair(dict(zip(("text", "head", "tail"), (item["text"], *spans), strict=True)))
    label = NO_RELATION if item.get("relation") in _OPENNRE_NONE else item.get("relation")
    return _directed(_typed(pair, head.get("type"), tail.get("type"), item.get("id")), label)


def tacred(item: Mapping[str, Any], report: Report) -> Pair:
    """Token spans with inclusive ends."""
    head, tail = ((item[f"{role}_start"], item[f"{role}_end"] + 1) for role in ("subj", "obj"))
    pair = token_pair(item.get("token") or item["tokens"], head, tail)
    pair = _typed(pair, item.get("subj_type"), item.get("obj_type"), item.get("id"))
    return replace(pair, label=as_label(item.get("relation")))


def semeval(block: list[str], report: Report) -> Pair:
    """A numbered sentence and, if labelled, its label and a comment."""
    sentence = SEMEVAL_SENTENCE.match(block[0])
    labels = [line for line in block[1:] if not line.lower().startswith("comment")]
    if not sentence or len(labels) > 1:
        raise InputError('a SemEval record is a line `number<TAB>"sentence"`, then a label and a comment')
    label = next((NO_RELATION if line.lower() == "other" else line for line in labels), None)
    return _directed(replace(parse_marked(sentence[2]), id=sentence[1]), label)


def semeval_blocks(lines: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    block: list[str] = []
    where = ""
    for number, line in enumerate(lines, 1):
        if block and re.match(r"\s*\d+\s", line):
            yield where, block
            block = []
        if line.strip():
            where = where if block else f"line {number}"
            block.append(line.strip())
    if block:
        yield where, block


def _typed(pair: Pair, head_type: Any, tail_type: Any, name: Any) -> Pair:
    return replace(pair, head_type=as_name(head_type, "head type"), tail_type=as_name(tail_type, "tail type"), id=name)


def _directed(pair: Pair, label: Any) -> Pair:
    """SemEval's e1 is the first entity in the text, and `Label(e2,e1)` makes the second one the head."""
    label = as_label(label)
    if suffixed := _DIRECTED.fullmatch(label or ""):
        return replace(pair.reversed() if suffixed[2] == "2" else pair, label=suffixed[1])
    return replace(pair, label=label)
