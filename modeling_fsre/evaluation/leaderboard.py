"""Answers an input file of FewRel's leaderboard."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ..data.formats.corpora import fewrel
from ..data.report import Report
from ..models.embedder import Embedder
from ..models.layers import SupportVectors
from ..models.records import InputError, Pair
from ..models.support import Relation
from .episodic import decide

Task = tuple[list[Relation], Pair]  # A relation without a name has the name "".


def read_tasks(path: Path, names: Callable[[], dict[str, list[str]]]) -> list[Task]:
    """Each task has `meta_train` [N][K], `meta_test` and perhaps `relation`, whose ids `names()` explains."""
    report = Report()
    report.where = str(path)
    with report.catching():
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        has_ids = any(name[:1] == "P" and name[1:].isdigit() for task in content for name in task.get("relation") or ())
    known = names() if has_ids else {}
    tasks = []
    for number, task in enumerate(content, 1):
        report.where = f"{path}, task {number}"
        with report.catching():
            relations = []
            for key, items in zip(
                task.get("relation") or [""] * len(task["meta_train"]), task["meta_train"], strict=True
            ):
                name, description = known.get(key, (key, None))
                relations.append(Relation(name, tuple(map(fewrel, items)), description))
            if not relations or not all(relation.examples for relation in relations):
                raise InputError("every relation needs an example")
            tasks.append((relations, fewrel(task["meta_test"])))
    return tasks


@torch.no_grad()
def answer(embedder: Embedder, tasks: list[Task], allow_none: bool) -> list[int]:
    """The index of each task's relation, or -1 for none of the above. A sentence is encoded once."""
    examples = [[pair for relation in relations for pair in relation.examples] for relations, _ in tasks]
    reversals = [[pair.reversed() for pair in pairs if allow_none] for pairs in examples]
    texts = [list(map(embedder.processor.relation_text, relations)) for relations, _ in tasks]
    groups: list[list[Any]] = [*examples, *reversals, *texts, [query for _, query in tasks]]
    rows = {item: row for row, item in enumerate(dict.fromkeys(item for group in groups for item in group))}
    vectors = embedder(list(rows))[0]
    if "" in rows:
        vectors[rows[""]] = 0  # Without a name, the examples alone make the prototype.

    def lookup(items: list[Any]) -> torch.Tensor:
        return vectors[[rows[item] for item in items]]

    answers = []
    for (relations, query), own, negatives, names in zip(tasks, examples, reversals, texts, strict=True):
        labels = torch.tensor(
            [n for n, relation in enumerate(relations) for _ in relation.examples], device=vectors.device
        )
        described = torch.tensor([bool(relation.description) for relation in relations], device=vectors.device)
        classifier = embedder.model.fit(
            SupportVectors(lookup(own), labels, lookup(names), described, lookup(negatives))
        )
        answers.append(int(decide(embedder.model.score(lookup([query]), classifier), allow_none)))
    return answers
