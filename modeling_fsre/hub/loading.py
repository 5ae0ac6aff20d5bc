"""Opens a checkpoint or the starter with the installed classes. No code of the checkpoint runs."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForPreTraining, AutoTokenizer
from transformers.utils import cached_file

from ..models.configuration_fsre import TASK
from ..models.records import InputError
from ..models.registry import MODELS, FewShotREPipeline, FewShotREProcessor
from .record import read_record

STARTER = "starter"
STARTER_FOLDER = Path(__file__).parents[1] / "starter"
Checkpoint = str | os.PathLike[str]


def load(checkpoint: Checkpoint = STARTER, *, device: Any = None, dtype: Any = None) -> FewShotREPipeline:
    """The pipeline for a folder, a repository on the Hub, or by default the starter model.

    Args:
        device: by default a GPU if there is one.
        dtype: the encoder's precision: "float32", "bfloat16" or "int8". By default bf16 where the hardware has it.
    """
    model, processor = load_checkpoint(checkpoint)
    return FewShotREPipeline(model, processor=processor, task=TASK, device=device, dtype=dtype)


def load_checkpoint(checkpoint: Checkpoint) -> tuple[Any, FewShotREProcessor]:
    if checkpoint == STARTER:
        return load_adapter(STARTER_FOLDER)
    model_class = _model_class(_read_json(checkpoint, "config.json"), checkpoint)
    for name in ("processor_config.json", "tokenizer.json"):  # transformers would go on with defaults.
        _read_json(checkpoint, name)
    model = model_class.from_pretrained(checkpoint, dtype=torch.float32)
    return model, FewShotREProcessor.from_pretrained(checkpoint, trust_remote_code=False)


def save_adapter(adapter: Any, model: Any, revision: str, folder: Path) -> None:
    """Save what differs from the pretrained encoder: peft's LoRA weights in fp16, the head and the config."""
    from peft import get_peft_model_state_dict  # Slow to import.

    config = adapter.peft_config["default"]
    config.revision, config.inference_mode = revision, True
    config.save_pretrained(folder)
    weights = get_peft_model_state_dict(adapter, save_embedding_layers=False)
    save_file({name: tensor.half() for name, tensor in weights.items()}, folder / "adapter_model.safetensors")
    save_file(
        {k: v for k, v in model.state_dict().items() if not k.startswith("encoder.")}, folder / "head.safetensors"
    )
    model.config.to_json_file(folder / "model_config.json")


def load_adapter(folder: Path) -> tuple[Any, FewShotREProcessor]:
    """The ordinary model that an adapter, its head and its run's record make of the pretrained encoder."""
    from peft import PeftModel  # Slow to import.

    adapter, settings = _read_json(folder, "adapter_config.json"), _read_json(folder, "model_config.json")
    name, source = adapter["base_model_name_or_path"], {"revision": adapter["revision"], "trust_remote_code": False}
    try:
        # With its pre-training heads, or transformers would warn at each load that they go unused.
        whole = AutoModelForPreTraining.from_pretrained(name, dtype=torch.float32, use_safetensors=True, **source)
        tokenizer = AutoTokenizer.from_pretrained(name, **source)
    except OSError as error:
        raise InputError(f"the starter model needs one download of {name} from the Hub, which failed") from error
    encoder = whole.base_model
    encoder.pooler = None
    encoder = PeftModel.from_pretrained(encoder, str(folder), torch_device="cpu").merge_and_unload().requires_grad_()
    model_class = _model_class(settings, folder)
    own = {key: value for key, value in settings.items() if key not in ("encoder_config", "model_type")}
    model = model_class.from_encoder(encoder, **own)
    model.load_state_dict(model.encoder.state_dict(prefix="encoder.") | load_file(folder / "head.safetensors"))
    recipe = read_record(folder)["recipe"]
    return model.eval(), FewShotREProcessor(tokenizer, recipe["max_length"], recipe["marked_text"])


def _model_class(config: dict[str, Any], checkpoint: Checkpoint) -> Any:
    for model_class in MODELS.values():
        if model_class.config_class.model_type == config.get("model_type"):
            return model_class
    raise InputError(
        f"{checkpoint} is a plain {config.get('model_type')} model, not a trained one; see `fsre train --encoder`"
    )


def _read_json(checkpoint: Checkpoint, name: str) -> dict[str, Any]:
    try:
        return json.loads(Path(str(cached_file(checkpoint, name))).read_text(encoding="utf-8"))
    except json.JSONDecodeError as error:
        raise InputError(f"{checkpoint}: {name} is damaged ({error})") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{checkpoint} is not a folder or a reachable Hub repository with a {name}") from error
