"""The handler of a Hugging Face Inference Endpoint. It is copied into each checkpoint, and needs no fsre."""

import json
from functools import lru_cache
from typing import Any

from transformers import pipeline

_SUPPORT_KEYS = ("support", "documents", "complete")


class EndpointHandler:
    """Answers {"inputs": a pair, a document or a list of either, "parameters": the support set and call options}."""

    def __init__(self, path: str = ".") -> None:
        self.extractor: Any = pipeline(model=path, trust_remote_code=True)  # type: ignore[call-overload]
        self._prepared = lru_cache(maxsize=16)(lambda key: self.extractor.prepare(*json.loads(key)))

    def __call__(self, data: Any) -> Any:
        if not isinstance(data, dict) or "inputs" not in data:
            raise ValueError('the body must be a JSON object with "inputs"')
        if not isinstance(data.get("parameters") or {}, dict):
            raise ValueError('"parameters" must be a JSON object')
        inputs, options = data["inputs"], dict(data.get("parameters") or {})
        options.pop("function_to_apply", None)  # The widget may send it. Scores are always a softmax.
        support, documents, complete = (options.pop(key, None) for key in _SUPPORT_KEYS)
        if complete not in (None, True, False):
            raise ValueError('"complete" must be true or false')
        if support is not None or documents is not None:
            options["support"] = self._prepared(json.dumps([support, documents, bool(complete)]))

        batch = inputs if isinstance(inputs, list) else [inputs]
        if not any(isinstance(item, dict) and "entities" in item and "head" not in item for item in batch):
            return self.extractor(inputs, **options)
        found = self.extractor.extract(batch, **options)
        results = [relations.to_dict(document.get("id")) for relations, document in zip(found, batch, strict=True)]
        return results if isinstance(inputs, list) else results[0]
