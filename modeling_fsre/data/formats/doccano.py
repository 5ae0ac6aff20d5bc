"""doccano's relation export. Offsets are UTF-16 units unless the project counts graphemes, and no text is stored."""

from collections.abc import Mapping
from typing import Any

from ...models.records import Document, InputError, Span, as_text, cuts_a_word
from ..report import Report
from .spans import document, entity, from_utf16


def doccano(record: Mapping[str, Any], report: Report) -> Document:
    text, found = as_text(record["text"]), record["entities"]
    written = [(item["start_offset"], item["end_offset"]) for item in found]
    spans = [from_utf16(text, span) for span in written]
    if spans != written:
        as_units = all(_whole_words(text, span) for span in spans) or not all(_whole_words(text, s) for s in written)
        report.notices[f"text(s) with emoji whose offsets were read as {'UTF-16' if as_units else 'code points'}"] += 1
        spans = spans if as_units else list(written)
    entities = {}
    for item, span in zip(found, spans, strict=True):
        with report.catching():
            if span is None:
                raise InputError(f"entity {item['id']} cuts a character or leaves the text")
            entities[item["id"]] = entity(text, span, item.get("label"))
    arrows = [(edge["from_id"], edge["to_id"], edge.get("type")) for edge in record.get("relations") or []]
    return document(text, entities, arrows, record.get("id"), report)


def _whole_words(text: str, span: Span | None) -> bool:
    if span is None or not 0 <= span[0] < span[1] <= len(text):
        return False
    return not cuts_a_word(text, span) and text[slice(*span)] == text[slice(*span)].strip()
