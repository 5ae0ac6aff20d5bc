"""The model card, made from a run's record alone."""

from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

_METHODS = {"kepn": "KEPN", "sact": "SACT", "proto": "a plain prototypical network"}
_FEWREL, _FEWREL_ITEMS = "thunlp/few_rel", 44_800


def model_card(record: dict[str, Any]) -> ModelCard:
    recipe = record.get("recipe", {})
    start = recipe.get("model") or recipe.get("encoder") or "local:"
    on_hub = not start.startswith("local:") and start != "starter"
    on_fewrel = record.get("data", {}).get("name") == "train_wiki" or start == "starter"
    name = f"fsre-{record['method']}" + (f"-{start.rpartition('/')[2]}" if on_hub else "")
    held_out = record.get("validation", {}).get(str(record.get("step")), [])
    scores = [(split, s) for split, found in (record["results"] | {"held_out": held_out}).items() for s in found]
    data = ModelCardData(
        model_name=name,
        base_model=start if on_hub else None,
        datasets=[_FEWREL] if on_fewrel else None,
        language="en" if on_fewrel else None,
        license="cc-by-sa-4.0" if on_fewrel else None,
        library_name="transformers",
        pipeline_tag="text-classification",
        tags=["relation-extraction", "few-shot", "fsre"],
        widget=record["widget"],
        eval_results=[_eval_result(split, s, on_fewrel and not recipe.get("train_file")) for split, s in scores]
        or None,
    )
    return ModelCard.from_template(
        data,
        template_str=Path(__file__).with_name("card_template.md").read_text(encoding="utf-8"),
        title=name,
        method=_METHODS[record["method"]],
        record=record,
        recipe=yaml.safe_dump(recipe, sort_keys=False) if recipe else "",
        data=training_data_note(record),
        results=[_row(split, score) for split, score in scores],
    )


def training_data_note(record: dict[str, Any]) -> str:
    if "data" not in record:
        return "No record of this model's training was saved with it."
    items, relations, held_out = record["data"]["items"], record["data"]["relations"], record["recipe"]["held_out"]
    source = "FewRel's `train_wiki`" if record["data"]["name"] == "train_wiki" else "a labelled file of its author's"
    note = f"It was trained on {source}: {items:,} pairs of {relations} relations"
    if record["data"]["name"] == "train_wiki" and items != _FEWREL_ITEMS:
        note += f", {items / _FEWREL_ITEMS:.1%} of the official file"
    note += f". {held_out} of the relations were held out for validation (`held_out`)." if held_out else "."
    if record["recipe"]["cp_checkpoint"]:
        note += " It starts from CP, whose pre-training saw the validation relations."
    return note


def setting(score: dict[str, Any]) -> str:
    none = f", {score['none_rate']:.0%} none of the above" if score.get("none_rate") else ""
    return f"{score['n_way']}-way {score['k_shot']}-shot{none}"


def _row(split: str, score: dict[str, Any]) -> list[str]:
    if "macro_f1" in score:
        return [
            f"`{split}`",
            setting(score),
            f"{score['macro_f1']:.2f}",
            f"macro-F1, {score['draws']} draws, seed {score['seed']}",
        ]
    method = f"accuracy and 95% interval, {score['episodes']:,} episodes, seed {score['seed']}"
    return [f"`{split}`", setting(score), f"{score['accuracy']:.2f} ± {score['interval']:.2f}", method]


def _eval_result(split: str, score: dict[str, Any], fewrel_held_out: bool) -> EvalResult:
    metric, on_fewrel = "f1" if "macro_f1" in score else "accuracy", split != "held_out" or fewrel_held_out
    return EvalResult(
        task_type="text-classification",
        task_name="Few-shot relation extraction",
        dataset_type=_FEWREL if on_fewrel else "custom",
        dataset_name="FewRel" if on_fewrel else "Custom",
        dataset_split=split,
        metric_type=metric,
        metric_name=f"{setting(score)} {metric}",
        metric_value=score.get("accuracy", score.get("macro_f1")),
    )
