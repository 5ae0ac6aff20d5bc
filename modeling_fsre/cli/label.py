"""predict, extract and convert."""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..data.corpus import Results, chunks, job_id, pair_result, shared
from ..data.files import Reader
from ..data.output import PAIR_COLUMNS, RELATION_COLUMNS, Output
from ..models.records import Document, InputError, Pair
from . import common
from .common import say


def add_commands(commands: Any) -> None:
    for run, name, what in ((predict, "PAIRS", "entity pairs"), (extract, "DOCUMENTS", "texts with entities")):
        parser = common.command(commands, run)
        parser.add_argument("support", metavar="SUPPORT", type=Path, help="a support file, or any labelled file")
        parser.add_argument("input", metavar=name, type=Path, help=f"a file of {what}")
        common.add_model_options(parser)
        common.add_support_options(parser)
        parser.add_argument(
            "--no-none", dest="allow_none", action="store_false", help="always pick one of the relations"
        )
        parser.add_argument("--explain", action="store_true", help="add the nearest support example")
        if run is predict:
            parser.add_argument("--top-k", type=int, help="add the best K labels with their scores")
        else:
            parser.add_argument(
                "--ner", metavar="MODEL", help=f"find entities in plain text, as with {common.DEFAULT_NER}"
            )
            common.add_distance_option(parser)
        _add_file_options(parser)
    parser = common.command(commands, convert)
    parser.add_argument("input", metavar="FILE", type=Path, help="any supported file, or a brat folder")
    parser.add_argument("--complete", action="store_true", help="add the unlabelled pairs of documents as no_relation")
    _add_file_options(parser)


def _add_file_options(parser: ArgumentParser) -> None:
    common.add_reading_options(parser)
    parser.add_argument(
        "--output", type=Path, help="write here, and resume here after a crash (default: standard output)"
    )
    parser.add_argument("--output-format", choices=["jsonl", "csv"], help="default: csv for a .csv output, else jsonl")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def predict(args: Namespace) -> int:
    """Label entity pairs."""

    def start(extractor: Any, options: dict[str, Any]) -> Callable[[list[Pair]], Results]:
        def work(pairs: list[Pair]) -> Results:
            rankings = extractor(pairs, top_k=1 if args.top_k is None else args.top_k, **options)
            return [
                pair_result(pair) | ranking[0] | ({"top": ranking} if args.top_k else {})
                for pair, ranking in zip(pairs, rankings, strict=True)
            ]

        return work

    return _run(args, args.format, Reader.pairs, start, (*PAIR_COLUMNS, "score", "shortened", "nearest"))


def extract(args: Namespace) -> int:
    """Find the relations among each document's entities."""
    texts = args.input.suffix.lower() in (".txt", ".md") or (args.input.is_dir() and not any(args.input.rglob("*.ann")))
    format = args.format or ("text" if args.ner and texts else None)
    if format == "text" and not args.ner:
        raise InputError(f"plain text has no entities; add --ner {common.DEFAULT_NER}")

    def start(extractor: Any, options: dict[str, Any]) -> Callable[[list[Document]], Results]:
        from ..data.entities import EntityFinder

        find = EntityFinder(args.ner, extractor.device) if args.ner else None

        def work(documents: list[Document]) -> Results:
            tagged = (find(d.text, d.id) if find and not d.entities else d for d in documents)
            found = extractor.extract(tagged, max_distance=args.max_distance, **options)
            return [relations.to_dict(document.id) for relations, document in zip(found, documents, strict=True)]

        return work

    return _run(args, format, lambda reader: reader.documents(bare=bool(args.ner)), start, RELATION_COLUMNS)


def convert(args: Namespace) -> int:
    """Print any supported file as labelled pairs."""
    reader = common.open_reader(args.input, args.format, args.no_relation)
    output = _open_output(args, PAIR_COLUMNS, None)
    try:
        for chunk in chunks(reader.pairs(args.complete)):
            rows = [pair_result(p) | {"label": p.label} if output.columns else p.to_dict() for p in chunk]
            output.write(rows, len(chunk))
    finally:
        output.finish()
    say(f"{args.input}: {reader.report.summary()}")
    return 1 if reader.report.errors else 0


def _open_output(args: Namespace, columns: Sequence[str], job: str | None) -> Output:
    inputs = [path for path in (args.input, getattr(args, "support", None)) if path]
    if args.output and args.output.is_file() and any(map(args.output.samefile, inputs)):
        raise InputError(f"{args.output} is an input, so it cannot be the output")
    as_csv = args.output_format == "csv" if args.output_format else args.output and args.output.suffix.lower() == ".csv"
    return Output(args.output, columns if as_csv else None, job, args.overwrite)


def _run(
    args: Namespace, format: str | None, read: Callable[[Reader], Iterable[Any]], start: Any, columns: Sequence[str]
) -> int:
    is_main = os.environ.get("RANK", "0") == "0"
    support, errors = common.open_support(args, quiet=not is_main)
    reader = common.open_reader(args.input, format, args.no_relation, quiet=not is_main)
    records = iter(read(reader))
    records = chain(list(islice(records, 1)), records)  # A file that cannot be read is refused before a model loads.
    settings = {
        name: value
        for name, value in vars(args).items()
        if name not in ("run", "overwrite", "input", "support", "output")
    }

    from accelerate import PartialState
    from accelerate.utils import broadcast_object_list, parse_flag_from_env
    from tqdm import tqdm

    from ..data.launch import use_idle_cores

    state = PartialState(cpu=args.device == "cpu" or parse_flag_from_env("ACCELERATE_USE_CPU"))
    use_idle_cores(state)
    extractor = common.load_extractor(args.model, state.device if state.num_processes > 1 else args.device, args.dtype)
    options = {"allow_none": args.allow_none, "threshold": args.threshold, "explain": args.explain}
    work = start(extractor, options | {"support": extractor.prepare(support)})
    work([])  # Checks the options before the output is touched.
    job = job_id(args.input, args.model, [settings, support.digest()]) if args.output and is_main else None
    output = _open_output(args, columns, job) if is_main else None
    (done,) = broadcast_object_list([output.done if output else 0])
    if done and is_main:
        say(f"resuming after {done} records")

    left_out: Counter[str] = Counter()
    with tqdm(initial=done, unit=" records", disable=not is_main, delay=1) as bar:
        for results in shared(islice(records, done, None), work, state):
            if output:
                output.write(results, len(results))
            for result in results:
                left_out.update(result.get("left_out", {}))
            bar.update(len(results))
    state.destroy_process_group()
    if not output:
        return 0
    output.finish()
    say(f"{args.input}: {reader.report.summary()}")
    if left_out.total():
        say(f"left out {left_out['too_far']} pair(s) beyond --max-distance, and {left_out['wrong_types']} by type")
    return 1 if errors or reader.report.errors else 0
