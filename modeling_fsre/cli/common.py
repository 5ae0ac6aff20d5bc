"""Options and output that several commands share."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..data.files import FORMATS, Reader
from ..models.records import MAX_DISTANCE, InputError
from ..models.support import Support

DEFAULT_NER = "dslim/bert-base-NER"


def say(message: str) -> None:
    """One line on standard error. A user's text in it cannot move the cursor or start another line."""
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in " ".join(message.split()))
    print(f"fsre: {line}", file=sys.stderr)


def command(commands: Any, run: Callable[[Namespace], int | None]) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_model_options(parser: ArgumentParser, several: bool = False) -> None:
    default, count = (["starter"], {"nargs": "+"}) if several else ("starter", {})
    parser.add_argument("--model", default=default, help="a folder or a Hub repository (default: the starter)", **count)  # type: ignore[arg-type]
    parser.add_argument("--device", help="such as cpu or cuda (default: a GPU if there is one)")
    parser.add_argument(
        "--dtype", choices=["auto", "float32", "bfloat16", "int8"], default="auto", help="the encoder's precision"
    )


def add_data_option(parser: ArgumentParser) -> None:
    parser.add_argument("--data-dir", help="a folder of FewRel's files (default: FEWREL_DIR, or else a download)")


def add_reading_options(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, help="the input's format (default: told from its content)")
    parser.add_argument(
        "--no-relation", action="append", default=[], metavar="LABEL", help="a label that means no relation"
    )


def add_support_options(parser: ArgumentParser) -> None:
    parser.add_argument("--support-format", choices=FORMATS, help="the support file's format")
    parser.add_argument(
        "--complete", action="store_true", help="unlabelled pairs of support documents have no relation"
    )
    parser.add_argument(
        "--threshold", type=float, help="the least score of a relation (default: it must beat no_relation)"
    )


def add_distance_option(parser: ArgumentParser) -> None:
    text = f"the most characters between paired entities (default: {MAX_DISTANCE})"
    parser.add_argument("--max-distance", type=int, default=MAX_DISTANCE, help=text)


def open_reader(path: Path, format: str | None, no_relation: list[str], quiet: bool = False) -> Reader:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return Reader(path, format, no_relation, on_error=(lambda _: None) if quiet else say)


def open_support(args: Namespace, quiet: bool = False) -> tuple[Support, int]:
    """The support set, and the number of its records that could not be read."""
    reader = open_reader(args.support, args.support_format, args.no_relation, quiet)
    support = reader.support(args.complete)
    if not quiet:
        say(f"{args.support}: {reader.report.summary()}")
    return support, reader.report.errors


def quieten_libraries() -> None:
    """Their load reports and bars would bury our own notices."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")


def load_extractor(model: str, device: Any, dtype: str) -> Any:
    import torch

    from ..hub.loading import load

    quieten_libraries()
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"the device {device} cannot be used: {error}") from None
    return load(model, device=device, dtype=dtype)
