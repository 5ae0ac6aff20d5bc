"""The manual's code runs as written. Blocks marked `sh` train for minutes or reach the Hub, so they are only parsed."""

import os
import re
import shlex
import sys

import pytest
from helpers import BIN, ROOT, run

from modeling_fsre.cli.main import build_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.mark.slow
@pages_with("python")
def test_python_blocks(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.slow
@pages_with("bash")
def test_bash_blocks(page, tmp_path):
    done = run(
        "bash", "-ec", "\n".join(blocks(page, "bash")), cwd=tmp_path, env={"PATH": f"{BIN}:{os.environ['PATH']}"}
    )
    assert '"label": "acquired"' in done.stdout


@pages_with("sh")
def test_other_commands_parse(page):
    for line in "\n".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if command := re.search(r"(?:^fsre |examples/train\.py )(.*)", line):
            arguments = ["train"] * ("train.py" in line) + shlex.split(command[1], comments=True)
            assert build_parser().parse_args(arguments).run
        elif target := re.match(r"make ([\w-]+)", line):
            assert f"\n{target[1]}:" in (ROOT / "Makefile").read_text()


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], anchor


@pytest.mark.slow
def test_tables_and_cards_are_those_of_the_result_files():
    run(sys.executable, ROOT / "docs/generate.py", "--check")


@pytest.mark.slow
def test_the_quickstart_example():
    assert run(sys.executable, ROOT / "examples/quickstart.py").stdout.splitlines() == [
        "acquired",
        "Brantic acquired Ombrex",
    ]
