"""Precision, recall and F1 on the user's own labelled pairs or documents."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..models.extraction import best_of_each
from ..models.records import MAX_DISTANCE, NO_RELATION, Document, InputError, Pair, as_record, naming

Fact = tuple[Pair, str]


def evaluate_labels(
    extractor: Any,
    support: Any,
    records: Iterable[Any],
    *,
    threshold: float | None = None,
    max_distance: int = MAX_DISTANCE,
    precision: float = 0.9,
    worst: int = 10,
) -> dict[str, Any]:
    """Score the pipeline's answers against labelled records. Shares are in percent.

    Every ordered pair of a document's entities counts: one without a label has no relation, and a relation that is
    further apart than `max_distance` is missed. Pairs that are in the support are left out.
    """
    if not 0 < precision <= 1:
        raise InputError(f"the wanted precision must be above 0 and at most 1, not {precision}")
    prepared = support if hasattr(support, "encoded") else extractor.prepare(support)
    relations = prepared.encoded.support.relations
    shown = {pair for relation in relations.values() for pair in relation.views}
    shown |= set(prepared.encoded.support.counter_examples)

    def fact(pair: Pair, label: str) -> Fact:
        return (pair.reversed() if relations[label].symmetric and pair.tail < pair.head else pair), label

    def undirected(fact: Fact) -> Fact:
        pair, label = fact
        return (pair.reversed() if candidates.get(pair) and pair.tail < pair.head else pair), label

    candidates, labelled = _collect(records, max_distance)
    pairs = [pair for pair in candidates if pair not in shown]
    truth = {fact(p, p.label) for p in labelled if p.label in relations and p.label and p not in shown}
    if not pairs:
        raise InputError("there is no labelled pair to test that is not in the support")

    best: dict[Fact, float] = {}  # each pair's best relation, answered or not
    answered: dict[Fact, float] = {}
    for pair, ranking in zip(pairs, extractor(pairs, support=prepared, threshold=threshold, top_k=2), strict=True):
        top = next(entry for entry in ranking if entry["label"] != NO_RELATION)
        for found in (best, answered) if top is ranking[0] else (best,):
            found[fact(pair, top["label"])] = max(top["score"], found.get(fact(pair, top["label"]), 0))

    if threshold is None:  # Like `extract`, keep the better direction of a relation found both ways in a document.
        answered = {kept: answered[kept] for kept in best_of_each(answered, undirected, answered.__getitem__)}
    right = truth & answered.keys()
    counts = [Counter(label for _, label in facts) for facts in (right, answered, truth)]
    by_relation = {name: _scores(*(count[name] for count in counts)) for name in relations}
    tested = [scores["f1"] for scores in by_relation.values() if scores["true"] or scores["predicted"]]
    errors = [(score, "wrong", key) for key, score in answered.items() if key not in truth]
    errors += [(1 - best.get(key, 0), "missed", key) for key in truth - right]
    errors.sort(key=lambda error: (-error[0], error[2][0].text, error[2][0].head, error[2][0].tail, error[2][1]))
    return {
        "pairs": len(pairs),
        "in_support": len(candidates) - len(pairs),
        "other_labels": dict(Counter(p.label for p in labelled if p.label not in (*relations, NO_RELATION))),
        "micro": _scores(len(right), len(answered), len(truth)),
        "macro_f1": round(sum(tested) / max(1, len(tested)), 2),
        "relations": by_relation,
        "threshold_for_precision": _threshold_for(precision, best, truth),
        "worst_errors": [
            replace(pair, label=label).to_dict() | {"error": kind, "score": best.get((pair, label), 0.0)}
            for _, kind, (pair, label) in errors[:worst]
        ],
    }


def _collect(records: Iterable[Any], max_distance: int) -> tuple[dict[Pair, bool], list[Pair]]:
    """The pairs to answer, each with whether it is from a document, and the pairs that have a label."""
    candidates: dict[Pair, bool] = {}
    labelled: list[Pair] = []
    for number, value in enumerate(records):
        with naming(f"test record {number}"):
            record = as_record(value)
            if (record.relations if isinstance(record, Document) else record.label) is None:
                raise InputError("it has no label")
        if isinstance(record, Pair):
            candidates[record] = False
            labelled.append(record)
        else:
            unfinished = {(record.span(e.head), record.span(e.tail)) for e in record.relations or () if not e.label}
            nearby = (record.pair(head, tail) for head, tail in record.nearby(max_distance))
            candidates |= {pair: True for pair in nearby if (pair.head, pair.tail) not in unfinished}
            labelled += record.labelled_pairs()
    return candidates, labelled


def _scores(right: int, predicted: int, true: int) -> dict[str, Any]:
    shares = {"precision": (right, predicted), "recall": (right, true), "f1": (2 * right, predicted + true)}
    return {name: round(100 * a / max(1, b), 2) for name, (a, b) in shares.items()} | {
        "true": true,
        "predicted": predicted,
    }


def _threshold_for(wanted: float, best: dict[Fact, float], truth: set[Fact]) -> dict[str, Any]:
    """The lowest threshold that gives the wanted precision here; None if there is none."""
    ranked = sorted(((score, key in truth) for key, score in best.items() if score > 0), reverse=True)
    found: dict[str, Any] = {"threshold": None}
    right = 0
    for taken, (score, is_right) in enumerate(ranked, 1):
        right += is_right
        if right >= wanted * taken and (taken == len(ranked) or ranked[taken][0] < score):
            found = {"threshold": score, **_scores(right, taken, len(truth))}
    return {"wanted": 100 * wanted} | found
