"""train and study."""

from argparse import BooleanOptionalAction, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from ..data.files import read_support
from ..models.records import InputError
from ..training.recipe import CONFIGS, Recipe, load_recipe
from . import common
from .common import say


def add_commands(commands: Any) -> None:
    parser = common.command(commands, train)
    parser.add_argument(
        "--recipe", help="a bundled recipe or a YAML file (default: kepn, or finetune with --train-file)"
    )
    parser.add_argument("--output-dir", type=Path, required=True, help="an unfinished run in it is resumed")
    parser.add_argument("--overwrite", action="store_true", help="replace what the folder holds")
    parser.add_argument("--log-with", nargs="+", metavar="TRACKER", help="Accelerate's trackers, such as tensorboard")
    parser.add_argument("--support", type=Path, help="a default support set to save, and publish, with the model")
    parser.add_argument("--push-to-hub", metavar="REPO_ID", help="publish each checkpoint")
    parser.add_argument("--public", action="store_true", help="a new repository is public")
    common.add_data_option(parser)
    common.add_reading_options(parser)
    group = parser.add_argument_group("recipe fields")
    for field in fields(Recipe):
        kind: dict[str, Any] = {"action": BooleanOptionalAction} if field.type is bool else {"type": field.type}
        if field.name in CONFIGS:
            kind = {"nargs": "+", "action": "extend", "metavar": "FIELD=VALUE"}
        group.add_argument(f"--{field.name.replace('_', '-')}", help=field.metadata["help"], **kind)

    parser = common.command(commands, study)
    parser.add_argument("study", help="a bundled study (main, ingredients, papers, ablations, sweep) or a YAML file")
    parser.add_argument("--results-dir", type=Path, default=Path("results"), help="default: results")
    parser.add_argument("--runs-dir", type=Path, default=Path("runs"), help="default: runs")
    common.add_data_option(parser)


def train(args: Namespace) -> int:
    """Train a recipe on FewRel, or fine-tune on your labelled file."""
    changes = {field.name: value for field in fields(Recipe) if (value := getattr(args, field.name)) is not None}
    changes |= {name: dict(map(_setting, getattr(args, name) or ())) for name in CONFIGS}
    recipe = load_recipe(args.recipe or ("finetune" if args.train_file else "kepn"), **changes)
    examples, errors = None, 0
    if recipe.train_file:
        reader = common.open_reader(Path(recipe.train_file), args.format, args.no_relation)
        examples, errors = reader.support(recipe.complete), reader.report.errors
        say(f"{recipe.train_file}: {reader.report.summary()}")

    common.quieten_libraries()
    from ..training.loop import Trainer
    from ..training.run_folder import TrainingError

    options = {name: getattr(args, name) for name in ("data_dir", "overwrite", "log_with", "push_to_hub", "public")}
    default_support = read_support(args.support) if args.support else None
    trainer = Trainer(recipe, args.output_dir, examples=examples, default_support=default_support, **options)
    try:
        trainer.train()
    except TrainingError as error:
        say(f"error: {error}")
        return 2
    if trainer.accelerator.is_main_process:
        for score in trainer.record["validation"].get(str(recipe.max_steps), ()):
            say(f"held-out relations, {score['n_way']}-way {score['k_shot']}-shot: {score['accuracy']:.1f}%")
        say(f"saved the model in {args.output_dir}")
    return 1 if errors else 0


def study(args: Namespace) -> None:
    """Train and evaluate each variant of a study, resuming where it stopped, and print its table."""
    common.quieten_libraries()
    from ..evaluation.studies import read_results, table
    from ..training.study import load_study, run_study

    plan = load_study(args.study)
    for result in run_study(plan, args.results_dir, args.runs_dir, args.data_dir):
        say(f"wrote {result}")
    columns = [(split, n, k) for split in plan.splits for n, k in plan.settings]
    print(table(read_results(args.results_dir / plan.name), columns))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--config takes FIELD=VALUE, not {text!r}")
    return name, yaml.safe_load(value)
