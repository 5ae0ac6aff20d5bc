"""Takes a file apart into raw records, each with its place. JSON Lines, CSV and SemEval files are streamed."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from ..models.records import MAX_CHARACTERS, InputError, as_text, check_limit, naming
from .formats import corpora, table

Raw = tuple[str, str | None, Any]  # place, the format if the container tells it, and a record or an InputError
_LINES_TO_TELL = 50


def raw_records(path: Path, format: str | None) -> Iterator[Raw]:
    if format == "text":
        files = sorted(path.rglob("*.txt")) if path.is_dir() else [path]
        yield from ((str(file), "text", file) for file in files)
    elif path.is_dir() or format == "brat" or (path.suffix in (".txt", ".ann") and path.with_suffix(".ann").is_file()):
        files = sorted(path.rglob("*.ann")) if path.is_dir() else [path.with_suffix(".ann")]
        if not files:
            raise InputError(f"{path}: a folder must hold brat's .ann and .txt files")
        yield from ((str(file), "brat", file) for file in files)
    else:
        # A bad byte stays in its record as a surrogate, so it is reported there and the other records are read.
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file, naming(str(path)):
            for place, told, value in _from_file(file, format, path.suffix.lower()):
                yield f"{path}, {place}", told, value


def plain_text(path: Path) -> str:
    check_limit(path.stat().st_size // 4, MAX_CHARACTERS, "characters or more in one text")
    return as_text(path.read_bytes().decode("utf-8-sig", "surrogateescape"))


def _from_file(file: Iterable[str], format: str | None, suffix: str) -> Iterator[Raw]:
    opening = list(islice(file, _LINES_TO_TELL))
    lines, filled = chain(opening, file), [line.rstrip() for line in opening if line.strip()]
    if any("\0" in line for line in filled[:1]):
        raise InputError("this is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)")
    container = format if format in ("jsonl", "json", "yaml", "csv", "tsv", "semeval") else _tell(filled, suffix)
    if container == "semeval":
        yield from ((place, "semeval", block) for place, block in corpora.semeval_blocks(lines))
    elif container in ("csv", "tsv"):
        header = table.find_header(opening)
        if header is None:
            raise InputError('the format is not recognised: a table needs a header with a "text" column')
        yield from ((place, "fsre", row) for place, row in table.rows(lines, *header))
    elif container in ("json", "yaml"):
        yield from _unpack("", _parse_whole("".join(lines), container))
    else:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield from _unpack(f"line {number}", line.strip() if container == "marked" else _parse_line(line))


def _tell(lines: list[str], suffix: str) -> str:
    if not lines:
        return "jsonl"
    first, indent = lines[0].strip(), len(lines[0]) - len(lines[0].lstrip())
    if re.match(r'\[\s*($|[\[\]{"])', first):
        return "json"
    if first == "{":
        return "json"
    if any(re.match(rf"\s{{0,{indent}}}\{{.*\}}$", line) for line in lines):
        return "jsonl"
    if first.startswith("{"):
        return "json"
    if suffix in (".yaml", ".yml") or any(re.match(r"(relations|documents):", line, re.IGNORECASE) for line in lines):
        return "yaml"
    if table.find_header(lines):
        return "csv"
    if corpora.SEMEVAL_SENTENCE.match(first):
        return "semeval"
    if "<e1>" in first.lower() and suffix not in (".csv", ".tsv"):
        return "jsonl" if suffix == ".jsonl" else "marked"
    return "csv"


def _parse_line(line: str) -> Any:
    try:
        return json.loads(line, object_pairs_hook=_without_repeats)
    except InputError as error:
        return error
    except (ValueError, RecursionError) as error:
        try:
            return ast.literal_eval(line.strip())  # OpenNRE's files may hold Python literals.
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return InputError(f"not valid JSON: {getattr(error, 'msg', error)}")


def _parse_whole(text: str, container: str) -> Any:
    try:
        if container == "json":
            return json.loads(text, object_pairs_hook=_without_repeats)
        return yaml.load(text, _YamlLoader)
    except (json.JSONDecodeError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"not valid {container.upper()}: {' '.join(str(error).split())}") from None


def _without_repeats(items: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """Parsers keep the last of two equal keys, which would drop a relation's first examples unseen."""
    mapping = dict(items)
    if len(mapping) < len(items):
        seen: dict[Any, int] = {}
        twice = next(key for place, (key, _) in enumerate(items) if seen.setdefault(key, place) != place)
        raise InputError(f"the key {twice!r} stands twice")
    return mapping


class _YamlLoader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        _without_repeats([(str(key.value), None) for key, _ in node.value])
        return super().construct_mapping(node, deep)


def _unpack(place: str, value: Any) -> Iterator[Raw]:
    """One JSON value may be a list of records, or FewRel's mapping from relations to items."""
    prefix = f"{place}, " if place else ""
    if isinstance(value, list):
        yield from ((f"{prefix}record {number}", None, item) for number, item in enumerate(value, 1))
    elif isinstance(value, Mapping) and value and all(map(_is_fewrel, value.values())) and any(value.values()):
        for label, items in value.items():
            for number, item in enumerate(items, 1):
                yield f"{prefix}{label} record {number}", None, item | {"relation": label}
    else:
        yield place or "record 1", None, value


def _is_fewrel(items: Any) -> bool:
    return (
        isinstance(items, list)
        and all(isinstance(item, dict) for item in items)
        and (not items or any("tokens" in item for item in items))
    )
