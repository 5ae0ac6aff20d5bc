"""A recipe holds everything that decides a run's result. It loads without torch."""

import os
from dataclasses import asdict, dataclass, field, fields
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from ..models.records import InputError

CONFIGS = ("config", "final_config")


def _option(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Recipe:
    """The defaults are the papers' settings."""

    method: str = _option("kepn", "kepn, sact or proto")
    encoder: str = _option("google-bert/bert-base-uncased", "a BERT-like encoder on the Hub or in a folder")
    encoder_revision: str = _option("main", "the encoder's revision on the Hub")
    cp_checkpoint: str = _option("", "a downloaded CP checkpoint, whose weights replace the encoder's")
    model: str = _option("", "a trained checkpoint, or 'starter', to go on from in place of a new model")
    config: dict[str, Any] = field(default_factory=dict, metadata={"help": "fields of the model's config"})
    final_config: dict[str, Any] = field(default_factory=dict, metadata={"help": "config fields set after training"})
    marker_tokens: str = _option("[unused0] [unused2] [unused1] [unused3]", "the markers start as these tokens")
    max_length: int = _option(128, "the most tokens of one sequence")
    marked_text: bool = _option(False, "a new model reads a relation as '<e2>name</e2> of <e1>the subject</e1>: ...'")

    train_file: str = _option("", "your labelled file, in place of FewRel's training set")
    complete: bool = _option(False, "the unlabelled pairs of its documents have no relation")
    held_out: int = _option(8, "relations kept out of training, for validation")
    n_way: int = _option(5, "relations in an episode")
    k_shot: int = _option(1, "support items for each relation")
    n_query: int = _option(1, "queries for each relation")
    episodes_per_step: int = _option(4, "episodes in each process's batch")
    rotate: bool = _option(False, "each sentence of an episode serves in turn as support")
    negatives: int = _option(0, "queries without a relation in an episode")
    context_rate: float = _option(0.0, "the share of queries that get a second sentence")
    disguise_rate: float = _option(0.0, "the share of queries that are cut short, and that get made-up names")
    name_only_rate: float = _option(0.0, "the share of relation texts that lose their description")

    max_steps: int = _option(20_000, "optimiser steps")
    learning_rate: float = _option(1e-5, "the peak rate; it then falls linearly to 0")
    warmup: float = _option(300, "warm-up steps or, if below 1, their share of all steps")
    weight_decay: float = _option(0.01, "AdamW's weight decay")
    max_grad_norm: float = _option(10.0, "gradients are clipped to this norm")
    dropout: bool = _option(True, "keep the encoder's dropout")
    freeze_embeddings: bool = _option(False, "leave the word embeddings as they are")
    lora_rank: int = _option(0, "train a LoRA adapter of this rank in place of the encoder's weights")
    pull_back: float = _option(0.0, "at the end, move the encoder this share of the way back to where it started")
    precision: str = _option("auto", "bfloat16, float32, or auto: bf16 where the hardware has it")
    seed: int = _option(0, "seeds the episodes, new weights and dropout")
    save_every: int = _option(1000, "steps between checkpoints, each with a validation")

    def __post_init__(self) -> None:
        for option in fields(self):
            kind, value = (dict if option.name in CONFIGS else option.type), getattr(self, option.name)
            if type(value) is not kind and (kind, type(value)) != (float, int):
                raise InputError(f"{option.name} must be of type {kind.__name__}, not {value!r}")  # type: ignore[union-attr]
            if kind in (int, float) and not value >= 0:
                raise InputError(f"{option.name} must not be negative")
        for name in ("max_steps", "save_every", "episodes_per_step", "n_way", "k_shot", "n_query"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1")
        if self.method not in ("kepn", "sact", "proto"):
            raise InputError(f"method must be kepn, sact or proto, not {self.method!r}")
        if self.precision not in ("auto", "bfloat16", "float32"):
            raise InputError(f"precision must be auto, bfloat16 or float32, not {self.precision!r}")

    def public(self) -> dict[str, Any]:
        """The fields without the folders of local paths, since the record of a run gets published."""
        values = asdict(self)
        for name in ("encoder", "cp_checkpoint", "model", "train_file"):
            if values[name] and os.path.exists(values[name]):
                values[name] = f"local:{Path(values[name]).resolve().name}"
        return values


def recipe_names() -> list[str]:
    files = resources.files("modeling_fsre.recipes").iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def load_recipe(name: str | os.PathLike[str], **overrides: Any) -> Recipe:
    """A bundled recipe or a YAML file, with some fields replaced. `extends:` in it names a recipe to start from."""
    values = merged(_read(str(name), ()), overrides)
    if unknown := values.keys() - {option.name for option in fields(Recipe)}:
        raise InputError(f"{name}: unknown recipe field {min(unknown)!r}")
    for option in fields(Recipe):
        if option.type is float and isinstance(values.get(option.name), str):  # YAML reads 1e-5 as a string.
            values[option.name] = float(values[option.name])
    return Recipe(**values)


def _read(name: str, extending: tuple[str, ...]) -> dict[str, Any]:
    file = resources.files("modeling_fsre.recipes") / f"{name}.yaml" if name in recipe_names() else Path(name)
    if not file.is_file():
        raise InputError(f"{name} is neither a file nor one of the recipes: {', '.join(recipe_names())}")
    try:
        values = yaml.safe_load(file.read_text(encoding="utf-8-sig"))
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {error}") from None
    if not isinstance(values, dict) or name in extending:
        raise InputError(f"{name} must be a mapping of recipe fields that does not extend itself")
    return merged(_read(values.pop("extends"), (*extending, name)), values) if "extends" in values else values


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """The fields of both, where the config fields too are changed one by one."""
    return base | changes | {name: base.get(name, {}) | changes.get(name, {}) for name in CONFIGS}
