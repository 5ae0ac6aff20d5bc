"""The record of a training run, which is saved with its model and from which the card is made."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from .. import __version__

RECORD = "run.json"
_LIBRARIES = ("torch", "transformers", "accelerate", "datasets", "evaluate", "huggingface_hub")


def read_record(folder: Path) -> dict[str, Any]:
    """Empty for a folder that no run of ours wrote."""
    if not (folder / RECORD).is_file():
        return {}
    record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
    record.get("recipe", {}).setdefault("marked_text", False)  # Format 1 lacks it.
    return record


def environment(device: torch.device, dtype: torch.dtype) -> dict[str, Any]:
    if device.type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    else:
        hardware = (
            f"{torch.cpu.get_capabilities().get('cpu_name', platform.machine())}, {torch.get_num_threads()} threads"
        )
    versions = {"python": platform.python_version(), "fsre": __version__} | {name: version(name) for name in _LIBRARIES}
    return {"hardware": hardware, "precision": str(dtype).removeprefix("torch."), "versions": versions}
