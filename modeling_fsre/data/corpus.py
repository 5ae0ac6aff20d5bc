"""Runs a corpus through the pipeline in chunks, shared among the processes of `accelerate launch`."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from ..models.records import Document, Pair

Record = TypeVar("Record", Pair, Document)
Results = list[dict[str, Any]]
_CHUNK_PAIRS, _CHUNK_CHARACTERS = 1024, 5_000_000


def pair_result(pair: Pair) -> dict[str, Any]:
    """A pair as it is printed beside its answer, in a form that can be fed back as an example."""
    named = {} if pair.id is None else {"id": pair.id}
    return named | {"text": pair.text, "head": pair.entity("head"), "tail": pair.entity("tail")}


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Enough work to fill the encoder's batches, and little enough to hold in memory and to redo after a crash."""
    chunk: list[Record] = []
    pairs = characters = 0
    for record in records:
        chunk.append(record)
        pairs += max(4, len(record.entities) ** 2) if isinstance(record, Document) else 1
        characters += len(record.text)
        if pairs >= _CHUNK_PAIRS or characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, pairs, characters = [], 0, 0
    if chunk:
        yield chunk


def shared(records: Iterable[Record], work: Callable[[list[Record]], Results], state: Any) -> Iterator[Results]:
    """The results in the input's order. Each process reads all and works on its turn of the same chunks."""
    from accelerate.utils import gather_object  # Imports torch, which `fsre convert` must not.

    remaining = chunks(records)
    while turn := list(islice(remaining, state.num_processes)):
        yield gather_object(work(turn[state.process_index]) if state.process_index < len(turn) else [])


def job_id(source: Path, model: str, settings: Any) -> str | None:
    """A digest of all that decides the output. None for a pipe, which cannot be read twice."""
    if not (source.is_file() or source.is_dir()):
        return None
    weights = [(file.name, file.stat().st_mtime_ns) for file in sorted(Path(model).glob("*.safetensors"))]
    digest = hashlib.sha256(json.dumps([model, weights, settings], default=str).encode())
    brat = sorted(source.rglob("*.[at][nx][nt]")) if source.is_dir() else [source.with_suffix(".ann")]
    for path in filter(Path.is_file, [source, *brat]):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
