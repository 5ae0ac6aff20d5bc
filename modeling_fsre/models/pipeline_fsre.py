"""The few-shot-relation-extraction pipeline."""

import logging
import os
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from typing import Any

import torch
from transformers import Pipeline

from .embedder import Embedder
from .extraction import Relations, extract
from .processing_fsre import as_pairs, is_single
from .records import MAX_DISTANCE, NO_RELATION, Document, InputError, Pair, as_document, naming
from .relations import Encoded, PreparedRelations
from .support import as_support
from .window import sentences_apart

logger = logging.getLogger(__name__)
CHUNK_SIZE = 1024  # Pairs that are sorted into batches together, and held in memory at a time.
Ranking = list[dict[str, Any]]


@dataclass(frozen=True)
class Options:
    """The options of a call.

    Args:
        support: a mapping of relations, labelled pairs, or what `prepare` returns. By default, the checkpoint's own.
        allow_none: whether `no_relation` is among the labels.
        threshold: the best relation is the answer if its score is at least this. By default it must beat `no_relation`.
        top_k: the number of labels to return for a pair; all by default.
        explain: adds to the answer its `nearest` support example.
        max_distance: for `extract`, the most characters between two entities that are paired.
    """

    support: Any = None
    allow_none: bool = True
    threshold: float | None = None
    top_k: int | None = None
    explain: bool = False
    max_distance: int = MAX_DISTANCE

    def __post_init__(self) -> None:
        if not isinstance(self.allow_none, bool) or not isinstance(self.explain, bool):
            raise InputError("allow_none and explain must be true or false")
        if self.threshold is not None and not (isinstance(self.threshold, int | float) and 0 <= self.threshold <= 1):
            raise InputError(f"threshold must be a number from 0 to 1, not {self.threshold!r}")
        if self.threshold is not None and not self.allow_none:
            raise InputError("a threshold needs allow_none, since a pair below it has no relation")
        if self.top_k is not None and not (isinstance(self.top_k, int) and self.top_k >= 1):
            raise InputError(f"top_k must be a whole number of at least 1, not {self.top_k!r}")
        if not (isinstance(self.max_distance, int) and self.max_distance >= 0):
            raise InputError(f"max_distance must be a whole number of characters, not {self.max_distance!r}")


class FewShotREPipeline(Pipeline):
    """Labels entity pairs against a support set. `Options` lists what a call takes."""

    _load_processor = True
    _load_tokenizer = _load_image_processor = _load_video_processor = _load_feature_extractor = False
    processor: Any

    def __init__(self, model: Any, dtype: str | torch.dtype | None = None, **kwargs: Any) -> None:
        super().__init__(model, **kwargs)
        self.embedder = Embedder(self.model, self.processor, dtype)

    def __call__(self, inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        """For a pair, its labels with scores, the answer first. A list gives a list, and a generator an iterator."""
        encoded, chosen = self._resolve(options)
        if is_single(inputs):
            return self._label(as_pairs([inputs]), encoded, chosen)[0]
        if isinstance(inputs, Sized):  # All is checked before any time is spent.
            return list(self._stream(iter(as_pairs(inputs)), encoded, chosen))  # type: ignore[arg-type]
        return self._stream(iter(inputs), encoded, chosen)

    def extract(self, documents: Any, **options: Any) -> Any:
        """For a document, its related pairs. A list gives a list, and a generator an iterator."""
        encoded, chosen = self._resolve(options)
        single = is_single(documents)
        parsed: Iterable[Document] = _as_documents([documents] if single else documents)
        eager = single or isinstance(documents, Sized)
        results = extract(
            list(parsed) if eager else parsed,
            encoded.support,
            lambda pairs: self._label(pairs, encoded, replace(chosen, top_k=1)),
            chosen.max_distance,
            chosen.allow_none and chosen.threshold is None,
            CHUNK_SIZE,
        )
        if not eager:
            return results
        found: list[Relations] = list(results)
        if too_far := sum(relations.too_far for relations in found):
            logger.warning(
                "left out %d pair(s) more than max_distance=%d characters apart", too_far, chosen.max_distance
            )
        return found[0] if single else found

    def prepare(self, support: Any = None, documents: Iterable[Any] = (), complete: bool = False) -> PreparedRelations:
        """Encode a support set once. `complete` says that the unlabelled pairs of `documents` have no relation."""
        return PreparedRelations(self.embedder, as_support(support, documents, complete))

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """transformers' own method leaves the processor out."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.processor.save_pretrained(save_directory)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := options.keys() - Options.__dataclass_fields__.keys() - {"batch_size", "num_workers"}:
            raise InputError(
                f"unknown option {min(unknown)!r}; the options are {', '.join(Options.__dataclass_fields__)}"
            )
        return {}, {}, {name: value for name, value in options.items() if name in Options.__dataclass_fields__}

    def preprocess(self, pairs: list[Pair], encoded: Encoded) -> dict[str, Any]:  # type: ignore[override]
        """Rule out by their types the pairs that need no encoding."""
        allowed = encoded.allowed(pairs)
        possible = allowed.any(1).nonzero()[:, 0]
        return {"pairs": [pairs[index] for index in possible.tolist()], "rows": possible, "allowed": allowed}

    @torch.no_grad()
    def _forward(self, inputs: dict[str, Any], encoded: Encoded) -> dict[str, Any]:  # type: ignore[override]
        rows, allowed = inputs["rows"], inputs["allowed"]
        vectors, shortened = self.embedder(inputs["pairs"])
        apart = torch.tensor([sentences_apart(pair) for pair in inputs["pairs"]], device=vectors.device)
        scores = self.model.score(vectors, encoded.classifier, allowed[rows].to(vectors.device), apart)
        logits = torch.full((len(allowed), allowed.shape[1] + 1), -torch.inf)
        logits[:, -1] = 0
        logits[rows] = torch.cat([scores[0], scores[1][:, None]], 1).cpu()
        return {
            "logits": logits,
            "encoded": dict(zip(rows.tolist(), zip(vectors, shortened, strict=True), strict=True)),
        }

    def postprocess(self, outputs: dict[str, Any], encoded: Encoded, options: Options) -> list[Ranking]:  # type: ignore[override]
        names, logits = [*encoded.support.relations, NO_RELATION], outputs["logits"]
        if not options.allow_none:
            logits = logits[:, :-1]
            if logits.isneginf().all(1).any():
                raise InputError("a pair's entity types fit no relation, so it needs allow_none")
        scores = ranks = logits.double().softmax(-1)
        if options.threshold is not None:
            best, index = scores[:, :-1].max(1)
            chosen = torch.where((best >= options.threshold) & (best > 0), index, len(names) - 1)
            ranks = scores.scatter(1, chosen[:, None], 2.0)
        order = ranks.sort(descending=True, stable=True).indices[:, : options.top_k]
        rankings: list[Ranking] = [
            [{"label": names[index], "score": score} for index, score in zip(indices, values, strict=True)]
            for indices, values in zip(order.tolist(), scores.gather(1, order).tolist(), strict=True)
        ]
        for row, answer in enumerate(ranking[0] for ranking in rankings):
            vector, shortened = outputs["encoded"].get(row, (None, False))
            if shortened:
                answer["shortened"] = True
            if options.explain:
                answer["nearest"] = None if vector is None else encoded.nearest(vector, answer["label"])
        return rankings

    def _label(self, pairs: list[Pair], encoded: Encoded, options: Options) -> list[Ranking]:
        if not pairs:
            return []
        return self.postprocess(self._forward(self.preprocess(pairs, encoded), encoded), encoded, options)

    def _stream(self, values: Iterator[Any], encoded: Encoded, options: Options) -> Iterator[Ranking]:
        for first in count(0, CHUNK_SIZE):
            pairs: list[Pair] = []
            try:
                for number, value in enumerate(islice(values, CHUNK_SIZE), first):
                    pairs += as_pairs([value], number)
            except InputError:  # The pairs before a bad one have left the generator, so answer them first.
                yield from self._label(pairs, encoded, options)
                raise
            if not pairs:
                return
            yield from self._label(pairs, encoded, options)

    def _resolve(self, given: dict[str, Any]) -> tuple[Encoded, Options]:
        options = Options(**self._postprocess_params | self._sanitize_parameters(**given)[2])
        support = self._default_support if options.support is None else options.support
        if not hasattr(support, "encoded"):
            support = self.prepare(support)
        if support.embedder is not self.embedder:
            raise InputError("these relations were prepared by another pipeline")
        return support.encoded, options

    @cached_property
    def _default_support(self) -> PreparedRelations:
        if not self.model.config.default_support:
            raise InputError("pass support=; this checkpoint has no default support set")
        return self.prepare(self.model.config.default_support)


def _as_documents(values: Iterable[Any]) -> Iterator[Document]:
    for number, value in enumerate(values):
        with naming(f"document {number}"):
            document = as_document(value)
        yield document
