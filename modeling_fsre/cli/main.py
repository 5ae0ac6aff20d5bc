"""The entry point. A user's mistake ends in one line and exit status 2; skipped bad records give status 1."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from . import evaluate, label, publish, train
from .common import say

_EXTRAS = {"gradio": "demo", "matplotlib": "plot", "sklearn": "plot", "scipy": "plot", "tensorboard": "tensorboard"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fsre", description="Few-shot relation extraction: a few examples in, relations out.")
    parser.add_argument("--version", action="version", version=f"fsre {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (label, evaluate, train, publish):
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(arguments)
    try:
        return args.run(args) or 0
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        say("interrupted; a run with --output or --output-dir resumes if you repeat the command")
        return 130
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get((error.name or "").partition(".")[0])) is None:
            raise
        say(f'error: this command needs {error.name}; in the fsre checkout, run pip install ".[{extra}]"')
    except (ValueError, OSError) as error:
        say(f"error: {error}")
    return 2
