"""Few-shot relation extraction with KEPN and SACT.

Names are loaded on first use, so that reading files and `fsre --help` need no torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "hub.loading": ["load"],
    "models.registry": [
        "KEPNConfig",
        "KEPNForFewShotRE",
        "SACTConfig",
        "SACTForFewShotRE",
        "ProtoConfig",
        "ProtoForFewShotRE",
        "FewShotREPipeline",
        "FewShotREProcessor",
    ],
    "models.records": ["Pair", "Document", "InputError", "NO_RELATION"],
    "data.files": ["Reader", "read_pairs", "read_documents", "read_support"],
    "data.fewrel": ["FewRel", "load_fewrel", "fewrel_relations"],
    "data.episodes": ["EpisodeSampler", "EpisodeCollator"],
    "data.entities": ["EntityFinder"],
    "evaluation.episodic": ["EncodedSplit"],
    "evaluation.labels": ["evaluate_labels"],
    "training.recipe": ["Recipe", "load_recipe"],
    "training.loop": ["Trainer"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
