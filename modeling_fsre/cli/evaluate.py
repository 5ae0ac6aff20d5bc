"""evaluate, submit and plot."""

import json
from argparse import Namespace
from itertools import product
from pathlib import Path
from typing import Any

from ..models.records import InputError, as_pair
from . import common
from .common import say


def add_commands(commands: Any) -> None:
    parser = common.command(commands, evaluate)
    common.add_model_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--output", type=Path, help="write here (default: standard output)")
    fewrel: Any = parser.add_argument_group("on FewRel")
    _add_episode_options(fewrel, 10_000)
    fewrel.add_argument("--n-way", type=int, nargs="+", default=[5, 10], help="default: 5 10")
    fewrel.add_argument(
        "--k-shot", type=int, nargs="+", default=[1, 5], help="default: 1 5; 0 gives zero-shot macro-F1"
    )
    fewrel.add_argument("--none-rate", type=float, nargs="+", default=[0.0], help="shares of none-of-the-above queries")
    fewrel.add_argument(
        "--update-card", action="store_true", help="add the scores to the model folder's record and card"
    )
    own: Any = parser.add_argument_group("on your own labels")
    own.add_argument("--support", type=Path, help="a support file, or any labelled file")
    own.add_argument("--test", type=Path, help="labelled pairs or documents")
    own.add_argument(
        "--precision", type=float, default=0.9, help="find the threshold for this precision (default: 0.9)"
    )
    common.add_support_options(own)
    common.add_reading_options(own)
    common.add_distance_option(own)

    parser = common.command(commands, submit)
    parser.add_argument("input", metavar="INPUT", type=Path, help="an input file of FewRel's leaderboard")
    parser.add_argument("--allow-none", action="store_true", help="answer -1 for none of the above (FewRel 2.0)")
    parser.add_argument("--output", type=Path, help="write here (default: standard output)")
    common.add_model_options(parser)
    common.add_data_option(parser)

    parser = common.command(commands, plot)
    parser.add_argument("figure", choices=["tasks", "embeddings", "confusion", "sweep"])
    parser.add_argument("--output", type=Path, help="a .png, .pdf or .svg file (default: FIGURE.png)")
    parser.add_argument("--results", type=Path, default=Path("results/sweep"), help="for sweep: the study's results")
    common.add_model_options(parser, several=True)
    _add_episode_options(parser, 2000)


def _add_episode_options(parser: Any, episodes: int) -> None:
    parser.add_argument("--split", default="val_wiki", help="default: val_wiki")
    parser.add_argument("--episodes", type=int, default=episodes, help=f"default: {episodes}")
    parser.add_argument("--seed", type=int, default=0)
    common.add_data_option(parser)


def evaluate(args: Namespace) -> int:
    """Score a model on a FewRel split, or on your own labels."""
    if bool(args.support) != bool(args.test):
        raise InputError("--support and --test go together")
    result, lines, errors = _on_own_labels(args) if args.test else _on_fewrel(args)
    _print(json.dumps(result, indent=1, default=str) if args.json else "\n".join(lines), args.output)
    return 1 if errors else 0


def submit(args: Namespace) -> None:
    """Print the answers to an input of FewRel's leaderboard."""
    from ..data.fewrel import relation_names
    from ..evaluation.leaderboard import answer, read_tasks

    tasks = read_tasks(args.input, lambda: relation_names(args.data_dir))
    embedder = common.load_extractor(args.model, args.device, args.dtype).embedder
    _print(json.dumps(answer(embedder, tasks, args.allow_none)), args.output)


def plot(args: Namespace) -> None:
    """Draw one of the papers' figures."""
    from ..evaluation import plots
    from ..evaluation.studies import read_results

    if args.figure == "sweep":
        figure = plots.sweep(read_results(args.results), args.split)
    else:
        splits = {model: _encoded(model, args) for model in args.model}
        draw = {"tasks": plots.tasks, "confusion": plots.confusion}.get(args.figure)
        figure = draw(splits, args.episodes, args.seed) if draw else plots.embeddings(splits, args.seed)
    figure.savefig(output := args.output or f"{args.figure}.png")
    say(f"wrote {output}")


def _encoded(model: str, args: Namespace) -> Any:
    common.quieten_libraries()
    from ..data.fewrel import fewrel_relations
    from ..evaluation.episodic import EncodedSplit

    relations = fewrel_relations(args.split, args.data_dir)
    return EncodedSplit(common.load_extractor(model, args.device, args.dtype).embedder, relations.values())


def _on_fewrel(args: Namespace) -> tuple[dict[str, Any], list[str], int]:
    from ..hub.card import setting, training_data_note
    from ..hub.export import add_results
    from ..hub.loading import STARTER, STARTER_FOLDER
    from ..hub.record import read_record

    record = read_record(STARTER_FOLDER if args.model == STARTER else Path(args.model))
    if args.update_card and (args.model == STARTER or "widget" not in record):
        raise InputError("--update-card needs a folder that `fsre train` wrote")
    split = _encoded(args.model, args)
    settings = product(args.n_way, filter(None, args.k_shot), args.none_rate)
    scores = [split.accuracy(n, k, args.episodes, args.seed, rate) for n, k, rate in settings]
    lines = [
        f"{args.model} on {args.split}, {args.episodes:,} episodes, seed {args.seed}. {training_data_note(record)}"
    ]
    lines += [f"{setting(score):>15}  {score['accuracy']:.2f} ± {score['interval']:.2f}" for score in scores]
    for n_way in args.n_way if 0 in args.k_shot else ():
        scores.append(score := split.zero_shot(n_way, seed=args.seed))
        lines.append(f"{setting(score):>15}  {score['macro_f1']:.2f} macro-F1, {score['draws']} draws")
    if args.update_card:
        add_results(Path(args.model), args.split, scores)
    return {"model": args.model, "split": args.split, "training_data": record.get("data"), "results": scores}, lines, 0


def _on_own_labels(args: Namespace) -> tuple[dict[str, Any], list[str], int]:
    from ..evaluation.labels import evaluate_labels

    support, errors = common.open_support(args)
    reader = common.open_reader(args.test, args.format, args.no_relation)
    records = list(reader.records())
    say(f"{args.test}: {reader.report.summary()}")
    extractor = common.load_extractor(args.model, args.device, args.dtype)
    options = {"threshold": args.threshold, "max_distance": args.max_distance, "precision": args.precision}
    result = evaluate_labels(extractor, support, records, **options)
    if result["in_support"]:
        say(f"left out {result['in_support']} test pair(s) that are in the support")
    if result["other_labels"]:
        say(f"labels that the support lacks count as no relation: {', '.join(result['other_labels'])}")

    rows = [*result["relations"].items(), ("all (micro)", result["micro"])]
    width = max(len(name) for name, _ in rows)
    lines = [f"{'':{width}}  precision  recall     F1   true"]
    lines += [f"{n:{width}}  {s['precision']:9.1f}  {s['recall']:6.1f}  {s['f1']:5.1f}  {s['true']:5}" for n, s in rows]
    found = result["threshold_for_precision"]
    advice = (
        f"--threshold {found['threshold']}, with recall {found['recall']}"
        if found["threshold"]
        else "no threshold gives it"
    )
    lines += ["", f"For a precision of {found['wanted']:g}: {advice}", "", "Worst errors:"]
    for error in result["worst_errors"]:
        pair = as_pair(error)
        start, end = max(0, min(pair.head + pair.tail) - 40), max(pair.head + pair.tail) + 40
        names = f"{pair.entity('head')['text']!r}, {pair.entity('tail')['text']!r}"
        lines.append(f"  {error['error']} {error['label']}({names}) at {error['score']:.2f}: {pair.text[start:end]!r}")
    return result, lines, errors + reader.report.errors


def _print(text: str, output: Path | None) -> None:
    if output:
        output.write_text(text + "\n", encoding="utf-8")
    else:
        print(text)
