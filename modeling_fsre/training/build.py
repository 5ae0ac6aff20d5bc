"""The model and processor at the start of a run."""

import os
import pickle
from dataclasses import fields
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

from ..hub.loading import load_checkpoint
from ..models.processing_fsre import FewShotREProcessor
from ..models.records import InputError
from ..models.registry import MODELS
from .recipe import Recipe

_PUNCTUATION = ["@", "#", "$", "%"]  # Markers for a vocabulary that has no unused tokens.


def build(recipe: Recipe) -> tuple[Any, FewShotREProcessor]:
    torch.manual_seed(recipe.seed)
    model, processor = load_checkpoint(recipe.model) if recipe.model else _new(recipe)
    for config in (recipe.config, recipe.final_config):
        _check_fields(type(model.config), config)
        if processor.marked_text and config.get("relation_vectors") in ("global", "local"):
            raise InputError("a marked text has no global or local vector; train a new model with --no-marked-text")
    model.config.update(recipe.config)
    if recipe.freeze_embeddings:
        model.get_input_embeddings().requires_grad_(False)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout) and not recipe.dropout:
            module.p = 0.0
    return model, processor


def add_adapter(model: Any, rank: int) -> Any:
    """Put LoRA layers into the encoder, in place, and freeze the rest of it. Returns peft's handle on it."""
    from peft import LoraConfig, get_peft_model  # Slow to import.

    layers = {name.rpartition(".")[2] for name, m in model.encoder.named_modules() if isinstance(m, torch.nn.Linear)}
    return get_peft_model(model.encoder, LoraConfig(r=rank, lora_alpha=rank, target_modules=sorted(layers)))


def _new(recipe: Recipe) -> tuple[Any, FewShotREProcessor]:
    model_class = MODELS[recipe.method]
    source = {"revision": recipe.encoder_revision, "trust_remote_code": False}
    tokenizer = AutoTokenizer.from_pretrained(recipe.encoder, **source)
    # On a CPU the backward pass of sdpa in bf16 is several times slower than that of plain attention.
    attention = None if torch.cuda.is_available() else "eager"
    encoder = AutoModel.from_pretrained(recipe.encoder, dtype=torch.float32, attn_implementation=attention, **source)
    if recipe.cp_checkpoint:
        _load_cp(encoder, recipe.cp_checkpoint)
    if os.path.exists(recipe.encoder):
        encoder.config._name_or_path = ""  # It would be saved, and published.
    model = model_class.from_encoder(encoder, **recipe.config)

    tokens, vocabulary = recipe.marker_tokens.split(), tokenizer.get_vocab()
    if recipe.marker_tokens == Recipe.marker_tokens and tokens[0] not in vocabulary:
        tokens = _PUNCTUATION
    if len(tokens) != 4 or not all(token in vocabulary for token in tokens):
        raise InputError(f"marker_tokens must be four tokens of the encoder's vocabulary, not {' '.join(tokens)}")
    with torch.no_grad():
        model.markers.weight.copy_(model.get_input_embeddings().weight[[vocabulary[token] for token in tokens]])
    return model, FewShotREProcessor(tokenizer, recipe.max_length, recipe.marked_text)


def _load_cp(encoder: Any, path: str) -> None:
    """CP (Peng et al., 2020) is a torch pickle that holds a BertModel's weights under "bert-base"."""
    if not os.path.isfile(path):
        raise InputError(f"{path} does not exist; download CP from thunlp/RE-Context-or-Names and pass --cp-checkpoint")
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)["bert-base"]
        missing = encoder.load_state_dict(weights, strict=False).missing_keys
    except (pickle.UnpicklingError, KeyError, TypeError, RuntimeError, EOFError) as error:
        raise InputError(f'{path} is not a file of this encoder\'s plain weights under "bert-base"') from error
    if missing := [name for name in missing if not name.startswith("pooler.")]:
        raise InputError(f"{path} lacks the tensor {missing[0]}")


def _check_fields(config_class: Any, config: dict[str, Any]) -> None:
    defaults = {option.name: option.default for option in fields(config_class)}
    for name, value in config.items():
        if name not in defaults:
            raise InputError(f"{config_class.__name__} has no field {name!r}")
        if (kind := type(defaults[name])) is not type(value) and (kind, type(value)) != (float, int):
            raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
