"""Turns pairs and relation texts into token ids. Training and every interface tokenise here."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature, ProcessorMixin

from .records import InputError, Pair, as_pair, naming
from .support import Relation, as_support
from .window import fit, segments, sentences_apart

_FRAME = 6  # [CLS], [SEP] and four markers


class FewShotREProcessor(ProcessorMixin):
    """Prepares queries and a support set for the model.

    Markers are not in the vocabulary. The processor reports their positions and the model puts its own vectors there,
    so nothing in a user's text can become a marker.

    Args:
        tokenizer: the encoder's fast tokenizer.
        max_length: the most tokens of one sequence.
        marked_text: a relation's text is a phrase with a marked head and tail, and is encoded as a pair is.
    """

    _auto_class = "AutoProcessor"

    def __init__(self, tokenizer: Any, max_length: int = 128, marked_text: bool = False, **kwargs: Any) -> None:
        super().__init__(tokenizer)
        if max_length < 2 * _FRAME:
            raise ValueError(f"max_length must be at least {2 * _FRAME}")
        self.max_length, self.marked_text = max_length, marked_text
        tokenizer.init_kwargs.pop("dtype", None)  # `pipeline` passes it on, and the tokenizer could not be saved.
        # A copy whose settings never change is safe in threads, and reads "[SEP]" in a text as text.
        self._backend = copy.deepcopy(tokenizer.backend_tokenizer)
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.encode_special_tokens = True
        self._special = tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.unk_token_id, tokenizer.pad_token_id

    def __call__(self, queries: Any, support: Any, return_tensors: str = "pt") -> BatchFeature:  # type: ignore[override]
        """The arguments of the model's `forward` for one pair or a list of pairs, against a support set."""
        pairs = as_pairs([queries] if is_single(queries) else queries)
        parsed = as_support(support)
        relations = list(parsed.relations.values())
        if not relations:
            raise InputError("the support has no relation")
        rows: dict[Pair | str, int] = {}

        def index(items: Iterable[Pair | str]) -> torch.Tensor:
            return torch.tensor([rows.setdefault(item, len(rows)) for item in items], dtype=torch.long)

        episode = {
            "query_index": index(pairs),
            "query_apart": torch.tensor([sentences_apart(pair) for pair in pairs]),
            "support_index": index(pair for relation in relations for pair in relation.views),
            "support_labels": torch.tensor([n for n, r in enumerate(relations) for _ in r.views], dtype=torch.long),
            "text_index": index(map(self.relation_text, relations)),
            "described": torch.tensor([bool(relation.description) for relation in relations]),
            "negative_index": index(parsed.negatives()),
        }
        return BatchFeature(self.tokenize(list(rows))[0] | episode, tensor_type=return_tensors)

    def relation_text(self, relation: Relation) -> Pair | str:
        """What the encoder reads of a relation's name and description."""
        if not (self.marked_text and relation.name):
            return relation.text
        start = f"the {relation.name.replace('_', ' ')}"
        phrase = f"{start} of the subject"
        text = f"{phrase}: {relation.description}" if relation.description else phrase
        return Pair(text, head=(len(start) + len(" of "), len(phrase)), tail=(len("the "), len(start)))

    def tokenize(self, items: Sequence[Pair | str]) -> tuple[dict[str, torch.Tensor], list[bool]]:
        """Encoder inputs for pairs and relation texts, and for each whether it was shortened between its markers.

        `marker_positions` is [items, 4]: the head's two markers, then the tail's; -1 for plain text.
        """
        first, last, placeholder, padding = self._special
        cut = [([], [i], False) if isinstance(i, str) else segments(i, self.max_length) for i in items]
        texts = list(dict.fromkeys(piece for _, pieces, _ in cut for piece in pieces))
        encodings = self._backend.encode_batch_fast(texts, add_special_tokens=False)
        tokens = {text: encoding.ids for text, encoding in zip(texts, encodings, strict=True)}

        rows, shortened = [], []
        positions = np.full((len(items), 4), -1, dtype=np.int64)
        for number, (markers, pieces, clipped) in enumerate(cut):
            kept, squeezed = fit([tokens[p] for p in pieces], self.max_length - _FRAME) if markers else ([], False)
            row = [first, *(kept[0] if markers else tokens[pieces[0]][: self.max_length - 2])]
            for marker, piece in zip(markers, kept[1:], strict=True):
                positions[number, marker] = len(row)
                row += [placeholder, *piece]
            rows.append([*row, last])
            shortened.append(clipped or squeezed)

        lengths = np.array([len(row) for row in rows], dtype=np.int64)
        mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
        ids = np.full(mask.shape, padding, dtype=np.int64)
        ids[mask] = [token for row in rows for token in row]
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "marker_positions": positions}
        return {name: torch.from_numpy(array) for name, array in inputs.items()}, shortened


def is_single(inputs: Any) -> bool:
    return isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable)


def as_pairs(values: Iterable[Any], first: int = 0) -> list[Pair]:
    pairs = []
    for number, value in enumerate(values, first):
        with naming(f"pair {number}"):
            pairs.append(as_pair(value))
    return pairs
