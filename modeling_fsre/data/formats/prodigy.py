"""Prodigy's relation tasks. `head` and `child` name only a span's last token, so the spans are read instead."""

from collections.abc import Mapping
from typing import Any

from ...models.records import Document, as_text
from ..report import Report
from .spans import document, entity, locate


def prodigy(task: Mapping[str, Any], report: Report) -> Document | None:
    if (answer := task.get("answer") or "accept") != "accept":
        report.skipped[f"task(s) answered {answer!r}"] += 1
        return None
    text, tokens, relations = as_text(task["text"]), task.get("tokens"), task.get("relations") or []
    linked = [relation[end] for relation in relations for end in ("head_span", "child_span")]
    entities = {}
    for offsets, span in {_offsets(span): span for span in [*linked, *(task.get("spans") or [])]}.items():
        with report.catching():
            stored = span.get("text")
            if tokens and span.get("token_end") is not None:
                stored = "".join(token["text"] for token in tokens[span["token_start"] : span["token_end"] + 1])
            entities[offsets] = entity(text, locate(text, offsets, stored), span.get("label"))
    arrows = [(_offsets(edge["head_span"]), _offsets(edge["child_span"]), edge.get("label")) for edge in relations]
    return document(text, dict(sorted(entities.items())), arrows, task.get("id"), report)


def _offsets(span: Mapping[str, Any]) -> tuple[int, int]:
    return span["start"], span["end"]
