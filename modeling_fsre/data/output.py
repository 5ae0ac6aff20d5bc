"""Writes results as JSON Lines or CSV, to standard output or to a file from which a broken run resumes."""

import csv
import io
import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ..models.records import InputError
from .formats.table import escape_formula

_SPANS = [f"{role}{part}" for role in ("head", "tail") for part in ("", "_start", "_end", "_type")]
PAIR_COLUMNS = ("id", "text", *_SPANS, "label")
RELATION_COLUMNS = ("id", *_SPANS, "label", "score", "shortened", "nearest")


def write_json(path: Path, value: Any) -> None:
    """Replace the file in one step, so that it is never seen half written."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")
    partial.replace(path)


class Output:
    """Takes results a chunk at a time. `done` counts the input records that an earlier, broken run had answered.

    Args:
        path: the file, or None for standard output.
        columns: those of a CSV table, or None for JSON Lines.
        job: identifies the input and settings. Only the same job resumes; None never does.
    """

    def __init__(self, path: Path | None, columns: Sequence[str] | None, job: str | None, overwrite: bool) -> None:
        self.path, self.columns, self.job = path, columns, job
        self.done = size = 0
        self.file: BinaryIO = sys.stdout.buffer
        self.progress = (
            path.with_name(f"{path.name}.progress") if path and (path.is_file() or not path.exists()) else None
        )
        if path and self.progress and not overwrite and path.exists() and path.stat().st_size:
            earlier = json.loads(self.progress.read_text()) if self.progress.exists() else {}
            if not job or earlier.get("job") != job or earlier["bytes"] > path.stat().st_size:
                why = "is from an unfinished run with other input or settings" if earlier else "exists"
                raise InputError(f"{path} {why}; name another --output, or pass --overwrite")
            self.done, size = earlier["records"], earlier["bytes"]
        if path:
            self.file = path.open("ab")
            self._note_progress(size)
            if self.progress:
                self.file.truncate(size)  # Drops a chunk that was written but not yet noted.
        if columns and not size:
            self._write(_csv([columns]))

    def write(self, results: Iterable[dict[str, Any]], records: int) -> None:
        """Add the results of this many input records."""
        if self.columns:
            rows = (_flat(row) for result in results for row in result.get("relations", [result]))
            self._write(_csv([escape_formula(row.get(name, "")) for name in self.columns] for row in rows))
        else:
            self._write("".join(json.dumps(result, ensure_ascii=False, default=str) + "\n" for result in results))
        self.done += records
        if self.progress:
            os.fsync(self.file.fileno())
            self._note_progress(os.fstat(self.file.fileno()).st_size)

    def finish(self) -> None:
        if self.path:
            self.file.close()
        if self.progress:
            self.progress.unlink()

    def _write(self, text: str) -> None:
        self.file.write(text.encode("utf-8", "backslashreplace"))
        self.file.flush()

    def _note_progress(self, size: int) -> None:
        if self.progress:
            write_json(self.progress, {"job": self.job, "records": self.done, "bytes": size})


def _flat(result: dict[str, Any]) -> dict[str, Any]:
    row = {name: "" if value is None else value for name, value in result.items()}
    for role in ("head", "tail"):
        row |= {role: result[role]["text"]} | {f"{role}_{k}": result[role].get(k, "") for k in ("start", "end", "type")}
    return row | {"id": str(row.get("id", "")), "nearest": (result.get("nearest") or {}).get("text", "")}


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    buffer = io.StringIO()
    # Quotes on all text keep it one cell also where a spreadsheet splits at semicolons.
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return buffer.getvalue()
