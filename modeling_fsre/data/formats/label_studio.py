"""Label Studio's JSON export. Only submitted annotations count: no drafts, predictions or annotator fields."""

from collections.abc import Mapping
from typing import Any

from ...models.records import Document, InputError, as_text, same_words
from ..report import Report
from .spans import document, entity, from_utf16, locate


def label_studio(task: Mapping[str, Any], report: Report) -> Document | None:
    annotations = task.get("annotations") or []
    submitted = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    if len(submitted) < len(annotations):
        report.skipped["cancelled annotation(s)"] += len(annotations) - len(submitted)
    if not submitted:
        report.skipped["task(s) without a submitted annotation"] += 1
        return None
    if len(submitted) > 1:
        report.notices["task(s) whose several annotations were joined"] += 1

    results = [(number, result) for number, annotation in enumerate(submitted) for result in annotation["result"]]
    regions = [(number, result) for number, result in results if "start" in (result.get("value") or {})]
    text = _text(task["data"], [result for _, result in regions])
    blank = {_key(number, region["id"]) for number, region in regions if (_stored(region["value"]) or "").isspace()}
    entities = {}
    for number, region in regions:
        if _key(number, region["id"]) in blank:
            report.skipped["selection(s) of only a space"] += 1
            continue
        with report.catching():
            entities[_key(number, region["id"])] = _entity(text, region["value"], report)
    arrows = []
    for number, result in results:
        if result.get("type") == "relation":
            ends = _key(number, result["from_id"]), _key(number, result["to_id"])
            if blank.intersection(ends):
                report.skipped["relation(s) to such a selection"] += 1
                continue
            orders = {"right": [ends], "left": [ends[::-1]], "bi": [ends, ends[::-1]]}
            if (direction := result.get("direction") or "right") not in orders:
                report.error(f"a relation has the unknown direction {direction!r}")
                continue
            arrows += [(*order, label) for order in orders[direction] for label in result.get("labels") or [None]]
    return document(text, entities, arrows, task.get("id"), report)


def _key(annotation: int, region: str) -> str:
    """Region ids are unique only within one annotation."""
    return f"{region} (annotation {annotation + 1})"


def _stored(value: Mapping[str, Any]) -> str | None:
    return value["text"] if isinstance(value.get("text"), str) else None


def _entity(text: str, value: Mapping[str, Any], report: Report) -> dict[str, Any]:
    span, stored = (value["start"], value["end"]), _stored(value)
    if stored is None and from_utf16(text, span) != span:
        report.notices["span(s) after an emoji, with no stored text to check, read as code points"] += 1
    if stored and not same_words(text[slice(*span)], stored):
        stored = stored.replace("\\n", "\n")  # The editor stores a line break as a backslash and an n.
    return entity(text, locate(text, span, stored), next(iter(value.get("labels") or []), None))


def _text(data: Mapping[str, Any], regions: list[Mapping[str, Any]]) -> str:
    """The project's configuration names the text field and is not exported, so tell it by the regions."""
    fields = {key: value for key, value in data.items() if isinstance(value, str)}
    stored = [words for region in regions[:50] if (words := _stored(region["value"]))]
    named = {region.get("to_name") for region in regions}

    def fit(key: str) -> tuple[int, bool, bool, int]:
        return sum(words in fields[key] for words in stored), key in named, key == "text", len(fields[key])

    if not fields:
        raise InputError("the task's data holds no text")
    text = fields[max(fields, key=fit)]
    if len(text.split()) == 1 and ("://" in text or text.startswith("/data/")):
        raise InputError("the task holds a link to its text, not the text; export it with the text included")
    return as_text(text)
