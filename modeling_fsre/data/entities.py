"""Finds entities in plain text with any transformers token-classification model."""

from collections.abc import Iterator
from typing import Any

import torch
from transformers import AutoConfig, pipeline

from ..models.matmul import resolve_dtype
from ..models.records import Document, InputError, as_document, as_text
from ..models.window import SENTENCE_END

_PIECE = 1000  # Characters that are tagged together.


class EntityFinder:
    """`EntityFinder("dslim/bert-base-NER")(text)` gives the document that `extract` takes."""

    def __init__(self, model: str, device: str | None = None) -> None:
        architectures = AutoConfig.from_pretrained(model, trust_remote_code=False).architectures or []
        if not any(name.endswith("ForTokenClassification") for name in architectures):
            raise InputError(f"{model} is not a token-classification model")
        place = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self._tagger: Any = pipeline(
            "token-classification",
            model,
            aggregation_strategy="first",
            stride=32,  # A piece with more tokens than the model takes is tagged in windows that overlap by this.
            device=place,
            dtype=resolve_dtype("auto", place),
            trust_remote_code=False,
        )

    def __call__(self, text: str, id: Any = None) -> Document:
        entities = []
        for offset, piece in _pieces(as_text(text)):
            for found in self._tagger(piece) if piece.strip() else ():
                if piece[found["start"] : found["end"]].strip():
                    span = {"start": offset + found["start"], "end": offset + found["end"]}
                    entities.append(span | {"type": found["entity_group"], "score": found["score"]})
        return as_document({"id": id, "text": text, "entities": entities})


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """The text cut after whole sentences where it has any, else at a space, each piece with its offset."""
    start = 0
    while len(text) - start > _PIECE:
        stop = start + _PIECE
        ends = [match.end() for match in SENTENCE_END.finditer(text, start, stop)]
        end = ends[-1] if ends else text.rfind(" ", start, stop) + 1 or stop
        yield start, text[start:end]
        start = end
    yield start, text[start:]
