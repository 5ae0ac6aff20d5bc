"""push and demo."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..data.files import read_support
from . import common


def add_commands(commands: Any) -> None:
    ner = {"metavar": "MODEL", "default": common.DEFAULT_NER, "help": f"finds entities (default: {common.DEFAULT_NER})"}
    parser = common.command(commands, push)
    parser.add_argument("folder", metavar="FOLDER", help="a model's folder, or starter")
    parser.add_argument("repo_id", metavar="REPO_ID")
    parser.add_argument("--public", action="store_true", help="a new repository is public (default: private)")
    parser.add_argument("--support", type=Path, help="the default support set, whose examples are published")
    parser.add_argument("--space", action="store_true", help="publish the demo page with this model, as a Space")
    parser.add_argument("--ner", **ner)  # type: ignore[arg-type]

    parser = common.command(commands, demo)
    parser.add_argument("--port", type=int, default=7860, help="on 127.0.0.1 (default: 7860)")
    parser.add_argument("--ner", **ner)  # type: ignore[arg-type]
    common.add_model_options(parser)


def push(args: Namespace) -> None:
    """Publish a model to the Hugging Face Hub."""
    support = read_support(args.support) if args.support else None
    common.quieten_libraries()
    from ..hub import publish

    if args.space:
        print(publish.push_space(args.folder, args.repo_id, args.ner, args.public, support))
    else:
        print(publish.push(args.folder, args.repo_id, args.public, support))


def demo(args: Namespace) -> None:
    """Serve a web page for trying the model."""
    from ..data.entities import EntityFinder
    from ..hub.demo import launch

    extractor = common.load_extractor(args.model, args.device, args.dtype)
    launch(extractor, EntityFinder(args.ner, extractor.device), args.port)
