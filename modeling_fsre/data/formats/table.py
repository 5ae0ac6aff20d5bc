"""Our own forms as CSV or TSV, as spreadsheets and people save them."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ...models.records import MAX_CHARACTERS, InputError

_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")
_COLUMNS = {"text", "label", "id", "entities", "relations"} | {
    role + part for role in ("head", "tail") for part in ("", "_start", "_end", "_type")
}


def escape_formula(cell: Any) -> Any:
    """A leading apostrophe makes a spreadsheet show the cell as text."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell


def find_header(lines: list[str]) -> tuple[int, str] | None:
    """The header's place among a file's first lines, and its separator: whichever names most of our columns."""
    best, found = 0, None
    for place, line in enumerate(lines):
        for separator in ",;\t|":
            names = {_column(cell.strip().strip('"')) for cell in line.split(separator)}
            if "text" in names and len(names & _COLUMNS) > best:
                best, found = len(names & _COLUMNS), (place, separator)
    return found


def rows(file: Iterable[str], place: int, separator: str) -> Iterator[tuple[str, Any]]:
    """Each row's line, and the row as a record of our own forms or as the error that it is."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CHARACTERS))
    reader = csv.reader(islice(file, place, None), delimiter=separator, strict=True)
    header = [_column(cell.strip().strip('"')) for cell in next(reader)]
    if twice := sorted(name for name in _COLUMNS if header.count(name) > 1):
        raise InputError(f"line {place + 1}: the column {twice[0]!r} stands twice")
    while True:
        first = place + reader.line_num + 1
        record: Any = None
        try:
            cells = next(reader)
            if "".join(cells).strip() and [_column(cell) for cell in cells] != header:
                record = _record(header, cells)
        except StopIteration:
            return
        except csv.Error as error:
            record = InputError(f"{error}; put a cell that has quotes in quotes, and double those inside")
        except InputError as error:
            record = error
        last = place + reader.line_num
        if record is not None:
            yield (f"line {first}" if first == last else f"lines {first}-{last}"), record


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _record(header: list[str], cells: list[str]) -> dict[str, Any]:
    named = max(place for place, name in enumerate(header) if name) + 1
    if "".join(cells[named:]).strip():
        raise InputError(f"{len(cells)} cells under {named} columns; put quotes around a cell that has the separator")
    row: dict[str, Any] = {name: cell for name, cell in zip(header, cells, strict=False) if cell.strip()}
    if {"head", "head_start"} <= row.keys():  # Our own output: undo its escapes. The stored names check the result.
        row = {name: cell[1:] if cell[0] == "'" and _FORMULA.match(cell) else cell for name, cell in row.items()}
    for role in ("head", "tail"):
        if f"{role}_start" in row or f"{role}_end" in row:
            start, end = (_number(row, f"{role}_{edge}") for edge in ("start", "end"))
            row[role] = {"start": start, "end": end, "text": row.get(role)}
    for name in row.keys() & {"entities", "relations"}:
        try:
            row[name] = json.loads(row[name])
        except ValueError:
            raise InputError(f"the column {name} must hold a JSON list") from None
    return row


def _number(row: dict[str, Any], name: str) -> int:
    if whole := re.fullmatch(r"\s*(\d{1,12})([.,]00?)?\s*", row.get(name, "")):
        return int(whole[1])
    raise InputError(f"{name} must be a whole number without separators, not {row.get(name, '')!r}")
