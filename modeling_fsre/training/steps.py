"""A run's data: the relations to train and validate on, and the batch of each step."""

import random
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils.data import Dataset

from ..data.episodes import EpisodeCollator, EpisodeSampler
from ..data.fewrel import NAMES, Folder, fewrel_file, fewrel_relations, sha256
from ..data.files import read_support
from ..models.records import InputError, Pair
from ..models.support import Relation, Support
from .augment import add_negatives, made_negatives, with_context, with_disguises, without_descriptions
from .recipe import Recipe

_VALIDATION_ITEMS = 100


@dataclass(frozen=True)
class TrainingData:
    relations: list[Relation]
    held_out: list[Relation]
    negatives: list[Pair] | None  # The user's own. FewRel has none, so they are made from its sentences.
    record: dict[str, Any]


def training_data(recipe: Recipe, data_dir: Folder = None, support: Support | None = None) -> TrainingData:
    if recipe.train_file:
        support = support or read_support(recipe.train_file, complete=recipe.complete)
        relations, negatives = {name: r for name, r in support.relations.items() if r.examples}, support.negatives()
        if all(len(relation.examples) < 2 for relation in relations.values()):
            raise InputError(f"{recipe.train_file}: training needs a relation with at least two examples")
        record: dict[str, Any] = {"name": "custom", "sha256": {"train_file": support.digest()}}
    else:
        relations, negatives = fewrel_relations("train_wiki", data_dir), None
        record = {"name": "train_wiki", "sha256": {n: sha256(fewrel_file(n, data_dir)) for n in ("train_wiki", NAMES)}}
    if recipe.held_out >= len(relations) or recipe.held_out == 1:
        raise InputError(f"held_out must be 0, or from 2 to fewer than the {len(relations)} relations")
    # The same relations are held out whatever the run's seed, so that runs can be compared.
    order = sorted(relations)
    random.Random(0).shuffle(order)
    held_out = [
        replace(relations[n], examples=relations[n].examples[:_VALIDATION_ITEMS]) for n in order[: recipe.held_out]
    ]
    kept = [relations[name] for name in sorted(order[recipe.held_out :])]
    record |= {"items": sum(len(relation.examples) for relation in relations.values()), "relations": len(relations)}
    return TrainingData(kept, held_out, negatives, record)


class Steps(Dataset[dict[str, torch.Tensor]]):
    """Item i is one process's batch at step i. It depends on nothing else, so a run resumes exactly."""

    def __init__(self, recipe: Recipe, data: TrainingData, collator: EpisodeCollator, process: int) -> None:
        own_file = data.negatives is not None
        if own_file and recipe.episodes_per_step > 1:
            raise InputError("training on your own file needs episodes_per_step 1, since its episodes are uneven")
        self.recipe, self.negatives, self.collator = recipe, data.negatives, collator
        self.sampler = EpisodeSampler(
            data.relations,
            min(recipe.n_way, len(data.relations)) if own_file else recipe.n_way,
            recipe.k_shot,
            recipe.n_query,
            episodes=recipe.max_steps * recipe.episodes_per_step,
            seed=f"{recipe.seed}/{process}",
            uneven=own_file,
        )

    def __len__(self) -> int:
        return self.recipe.max_steps

    def __getitem__(self, step: int) -> dict[str, torch.Tensor]:
        recipe, episodes = self.recipe, []
        rng = random.Random(f"{self.sampler.seed}/step {step}")
        for number in range(step * recipe.episodes_per_step, (step + 1) * recipe.episodes_per_step):
            episode = without_descriptions(self.sampler[number], recipe.name_only_rate, rng)
            if self.negatives is None:
                negatives = made_negatives(episode, recipe.negatives, rng)
            else:
                negatives = rng.sample(self.negatives, min(recipe.negatives, len(self.negatives)))
            episode = add_negatives(with_context(episode, recipe.context_rate, rng), negatives)
            episode = with_disguises(episode, recipe.disguise_rate, rng)
            episodes += episode.rotations() if recipe.rotate else [episode]
        return self.collator(episodes)
