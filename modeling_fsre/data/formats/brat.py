"""brat's standoff format: a .txt file, and an .ann file beside it."""

import re
from itertools import permutations
from pathlib import Path

from ...models.records import Document, InputError, Span, as_text, same_words
from ..report import Report
from .spans import document, entity

_ENTITY = re.compile(r"(T\S*)\t(\S+) (\d+ \d+(?:;\d+ \d+)*)\t(.*)")


def brat(path: Path, report: Report) -> Document:
    if not path.with_suffix(".txt").is_file():
        raise InputError(f"there is no {path.with_suffix('.txt').name} beside it")
    lines = re.split(r"\r?\n", _read(path))
    marked = [(match[1], match[2], _fragments(match[3]), match[4]) for match in map(_ENTITY.match, lines) if match]
    # brat counts every character as stored, but Windows may have changed line ends or a BOM since.
    stored = as_text(_read(path.with_suffix(".txt")))
    readings = [stored, stored.replace("\r\n", "\n"), "\ufeff" + stored]
    text = max(readings, key=lambda text: sum(same_words(_covered(text, parts), words) for *_, parts, words in marked))

    entities = {}
    for name, kind, parts, words in marked:
        with report.catching():
            if not same_words(_covered(text, parts), words):
                raise InputError(f"{name} covers {_covered(text, parts)!r}, not {words!r}")
            if len(parts) > 1:
                report.notices["discontinuous span(s) widened to cover their fragments"] += 1
            entities[name] = entity(text, (min(parts)[0], max(parts)[1]), kind)
    arrows = []
    for number, line in enumerate(lines, 1):
        kind, fields = line[:1], line.split()[1:]
        if kind == "R" and len(fields) >= 3:
            arguments = sorted(fields[1:3], key=lambda argument: argument.startswith("Arg2:"))
            head, tail = (argument.partition(":")[2] for argument in arguments)
            arrows.append((head, tail, fields[0]))
        elif kind == "*" and len(fields) >= 3:
            arrows += [(head, tail, fields[0]) for head, tail in permutations(fields[1:], 2)]
        elif kind == "E":
            report.skipped["event(s)"] += 1
        elif line.strip() and kind not in "AMN#" and not _ENTITY.match(line):
            report.error(f"line {number} is not a brat annotation")
    kept = [arrow for arrow in arrows if not any(end.startswith("E") for end in arrow[:2])]
    if len(kept) < len(arrows):
        report.skipped["relation(s) with an event"] += len(arrows) - len(kept)
    return document(text, entities, kept, path.stem, report)


def _read(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig", "surrogateescape")


def _fragments(offsets: str) -> list[Span]:
    return [(int(start), int(end)) for start, end in map(str.split, offsets.split(";"))]


def _covered(text: str, fragments: list[Span]) -> str:
    return " ".join(text[start:end] for start, end in fragments)
