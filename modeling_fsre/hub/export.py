"""Writes a model as a folder that loads, serves and explains itself without our package."""

import shutil
from pathlib import Path
from typing import Any

from ..data.files import read_support
from ..data.output import write_json
from ..models.registry import FewShotREPipeline
from ..models.support import Support, as_support
from .card import model_card
from .record import RECORD, read_record

SAMPLE = Path(__file__).parents[1] / "sample"
REQUIREMENTS = "torch>=2.13\ntransformers>=5.17,<6\n"
_WIDGET_TEXTS = [
    "<e1>Halvern Robotics</e1> has bought <e2>Corvane Systems</e2> for an undisclosed sum.",
    "<e1>Halvern Robotics</e1> has its headquarters in <e2>Rotterdam</e2>.",
    "<e2>Mira Oakhurst</e2> set up <e1>Corvane Systems</e1> in 2014.",
]


def export(model: Any, processor: Any, folder: Path, record: dict[str, Any], support: Support | None = None) -> None:
    """Save weights, code, processor, handler, record and card. `support` becomes the model's default support set."""
    sample = read_support(SAMPLE / "support.yaml").to_dict()
    model.config.default_support = support.to_dict() if support else model.config.default_support or sample
    extractor = FewShotREPipeline(model, processor=processor, device=model.device, dtype="float32")
    texts = _WIDGET_TEXTS if model.config.default_support == sample else _first_examples(model.config.default_support)
    widget = [
        {"text": text, "output": [{"label": entry["label"], "score": round(entry["score"], 4)} for entry in ranking]}
        for text, ranking in zip(texts, extractor(texts, top_k=10), strict=True)
    ]
    extractor.save_pretrained(folder)
    shutil.copyfile(Path(__file__).with_name("handler.py"), folder / "handler.py")
    (folder / "requirements.txt").write_text(REQUIREMENTS)
    _describe(
        folder, {"results": {}} | record | {"method": model.config.model_type.removeprefix("fsre-"), "widget": widget}
    )


def add_results(folder: Path, split: str, scores: list[dict[str, Any]]) -> dict[str, Any]:
    """Put scores into a model's record and card, in place of earlier ones of the same setting."""
    record = read_record(folder)
    every = [*record["results"].get(split, []), *scores]
    record["results"][split] = list({(s["n_way"], s["k_shot"], s.get("none_rate")): s for s in every}.values())
    _describe(folder, record)
    return record


def _describe(folder: Path, record: dict[str, Any]) -> None:
    model_card(record).save(folder / "README.md")
    write_json(folder / RECORD, record)


def _first_examples(mapping: dict[str, Any]) -> list[str]:
    relations = list(as_support(mapping).relations.values())
    return [text for relation in relations[:3] for pair in relation.examples[:1] if (text := pair.marked())]
