"""Runs a study: variants of recipes over seeds, each trained, evaluated and written to a result file."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from ..data.fewrel import Folder, fewrel_relations
from ..data.output import write_json
from ..evaluation.episodic import SETTINGS, EncodedSplit
from ..hub.export import add_results
from ..hub.loading import load
from ..hub.record import read_record
from ..models.records import InputError
from .loop import Trainer
from .recipe import load_recipe, merged


@dataclass(frozen=True)
class Study:
    """The fields of a study's YAML file.

    Args:
        name: the folder of its results and runs.
        variants: for each name, a `recipe`, the fields to change, and the variant to test it `against`.
        shared: fields to change in every variant.
        seeds: each variant is trained once with each.
        splits: FewRel splits to evaluate on.
        settings: the N and K of each evaluation; by default the papers' four.
        episodes: of each setting.
        items: evaluate on at most this many items of each relation.
        keep_models: False deletes a run's folder once its result is written.
    """

    name: str
    variants: dict[str, dict[str, Any]]
    shared: dict[str, Any] | None = None
    seeds: tuple[int, ...] = (0,)
    splits: tuple[str, ...] = ("val_wiki",)
    settings: tuple[tuple[int, int], ...] = SETTINGS
    episodes: int = 10_000
    items: int | None = None
    keep_models: bool = False


def load_study(name: str) -> Study:
    """A bundled study or a YAML file."""
    file = Path(name) if Path(name).is_file() else resources.files("modeling_fsre.recipes") / "studies" / f"{name}.yaml"
    try:
        return Study(Path(name).stem, **yaml.safe_load(file.read_text(encoding="utf-8-sig")))
    except (OSError, TypeError, yaml.YAMLError) as error:
        raise InputError(f"{name} is not a study ({error})") from None


def run_study(study: Study, results_dir: Path, runs_dir: Path, data_dir: Folder = None) -> Iterator[Path]:
    """Yield each result file as it is written. Runs that have one are skipped, and a broken run resumes."""
    for seed in study.seeds:
        for order, (variant, changes) in enumerate(study.variants.items()):
            fields = merged(study.shared or {}, {**changes, "seed": seed})
            place = {"variant": variant, "order": order, "against": fields.pop("against", None)}
            recipe = load_recipe(fields.pop("recipe"), **fields)
            run = f"{re.sub(r'[^a-z0-9.]+', '-', variant.lower()).strip('-')}-seed{seed}"
            result, folder = results_dir / study.name / f"{run}.json", runs_dir / study.name / run
            if result.exists():
                continue
            if not read_record(folder).get("finished") or read_record(folder)["recipe"] != recipe.public():
                Trainer(recipe, folder, data_dir=data_dir).train()
            _evaluate(study, folder, data_dir)
            result.parent.mkdir(parents=True, exist_ok=True)
            write_json(result, read_record(folder) | {"study": place | {"items": study.items}})
            if not study.keep_models:
                shutil.rmtree(folder)
            yield result


def _evaluate(study: Study, folder: Path, data_dir: Folder) -> None:
    embedder = load(folder).embedder
    for name in study.splits:
        relations = fewrel_relations(name, data_dir).values()
        split = EncodedSplit(embedder, [replace(r, examples=r.examples[: study.items]) for r in relations])
        add_results(folder, name, [split.accuracy(n, k, study.episodes) for n, k in study.settings])
