"""The demo page. Needs the `demo` extra. It keeps nothing between requests, so visitors share no data."""

import tempfile
import threading
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
import yaml

from ..data.files import read_support
from ..models.records import Document, InputError, Pair, as_pair, check_limit
from ..models.support import Support
from .export import SAMPLE

_MAX_TEXT, _MAX_SUPPORT, _MAX_ITEMS, _MAX_ENTITIES = 20_000, 500_000, 2000, 300
_CSS = """
.gradio-container { max-width: 1280px !important; margin: auto; }
.story { white-space: pre-wrap; line-height: 2; padding: 0.8em 1em; border-radius: 8px;
  background: var(--background-fill-secondary); }
.result mark { padding: 0.12em 0.35em; border-radius: 5px; background: #e0e7ff; color: #1e1b4b; }
.result mark.tail { background: #d1fae5; color: #064e3b; }
.result mark small { margin-left: 0.4em; font-size: 0.65em; opacity: 0.7; color: inherit; }
.edge { padding: 0.7em 0.2em; border-bottom: 1px solid var(--border-color-primary); }
.edge b { margin: 0 0.5em; }
.edge .score { float: right; font-variant-numeric: tabular-nums; }
.edge .nearest, .result .note { margin-top: 0.5em; font-size: 0.85em; color: var(--body-text-color-subdued); }
.result .error { padding: 0.8em 1em; border-radius: 8px; background: #fee2e2; color: #7f1d1d; }
"""


def build(extractor: Any, find_entities: Any) -> gr.Blocks:
    tagging = threading.Lock()  # transformers' own pipelines are not safe in threads.

    def run(support_text: str, text: str) -> str:
        try:
            check_limit(len(text), _MAX_TEXT, "characters")
            support = _parse(support_text)
            with tagging:
                document = find_entities(text)
            check_limit(len(document.entities), _MAX_ENTITIES, "entities")
            return _result(document, extractor.extract(document, support=support, explain=True))
        except InputError as error:
            return _error(error)

    def upload(path: str) -> tuple[Any, Any]:
        try:
            return _as_yaml(read_support(path).to_dict()), ""
        except InputError as error:
            return gr.skip(), _error(str(error).replace(path, Path(path).name))
        finally:
            Path(path).unlink(missing_ok=True)

    opening = _as_yaml(extractor.model.config.default_support or read_support(SAMPLE / "support.yaml").to_dict())
    story = (SAMPLE / "news.txt").read_text(encoding="utf-8").strip()
    with gr.Blocks(title="fsre", analytics_enabled=False) as page:
        gr.Markdown("# fsre\nShow a few examples of each relation, and find more of them in your text.")
        with gr.Row():
            with gr.Column():
                label = "Relations: <e1> marks the head, <e2> the tail"
                editor = gr.Code(
                    opening, language="yaml", label=label, lines=26, max_lines=26, wrap_lines=True, elem_id="support"
                )
                button = gr.UploadButton("Upload a support file", size="md", elem_id="upload")
            with gr.Column():
                text = gr.Textbox(story, label="Text", lines=4, elem_id="text")
                find = gr.Button("Find relations", variant="primary", elem_id="find")
                result = gr.HTML(run(opening, story), elem_id="result", elem_classes="result")
        find.click(run, [editor, text], result, api_name="extract")
        button.upload(upload, button, [editor, result])
    return page


def launch(extractor: Any, find_entities: Any, port: int, host: str = "127.0.0.1") -> None:
    build(extractor, find_entities).launch(
        server_name=host,
        server_port=port,
        share=False,
        max_file_size=_MAX_SUPPORT,
        css=_CSS,
        theme=gr.themes.Soft(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]),
        footer_links=[],
    )


def _as_yaml(relations: dict[str, Any]) -> str:
    return yaml.safe_dump({"relations": relations}, sort_keys=False, allow_unicode=True, width=1000)


def _parse(text: str) -> Support:
    check_limit(len(text), _MAX_SUPPORT, "characters of relations")
    with suppress(yaml.YAMLError):  # The reader below explains those.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise InputError("YAML aliases are not allowed here, since they could make a small text huge")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "relations"
        path.write_text(text, encoding="utf-8", errors="replace")
        try:
            support = read_support(path, "yaml")
        except InputError as error:
            raise InputError(str(error).replace(str(path), "Relations")) from None
    items = len(support.counter_examples) + sum(len(relation.examples) + 1 for relation in support.relations.values())
    check_limit(items, _MAX_ITEMS, "relations and examples")
    return support


def _error(message: Any) -> str:
    return f'<div class="error">{escape(str(message))}</div>'


def _mark(entity: dict[str, Any], role: str = "", typed: bool = False) -> str:
    kind = f"<small>{escape(entity['type'])}</small>" if typed and entity.get("type") else ""
    return f'<mark class="{role}">{escape(entity["text"])}{kind}</mark>'


def _highlighted(text: str, entities: list[tuple[dict[str, Any], str]], typed: bool = False) -> str:
    parts, done = [], 0
    for entity, role in sorted(entities, key=lambda item: item[0]["start"]):
        if entity["start"] >= done:
            parts += [escape(text[done : entity["start"]]), _mark(entity, role, typed)]
            done = entity["end"]
    return "".join(parts) + escape(text[done:])


def _example(pair: Pair) -> str:
    return _highlighted(pair.text, [(pair.entity(role), role) for role in ("head", "tail")])


def _result(document: Document, relations: Any) -> str:
    parts = [f'<div class="story">{_highlighted(document.text, [(e, "") for e in document.entities], True)}</div>']
    facts: dict[tuple[str, ...], dict[str, Any]] = {}  # Names that recur would show one fact several times.
    for edge in sorted(relations, key=lambda edge: -edge["score"]):
        facts.setdefault((edge["head"]["text"], edge["label"], edge["tail"]["text"]), edge)
    for edge in facts.values():
        nearest = (
            f"Nearest example: {_example(as_pair(edge['nearest']))}" if edge["nearest"] else "From its description."
        )
        parts.append(
            f'<div class="edge"><span class="score">{edge["score"]:.0%}</span>{_mark(edge["head"], "head")}'
            f'<b>{escape(edge["label"])}</b>{_mark(edge["tail"], "tail")}<div class="nearest">{nearest}</div></div>'
        )
    note = f"{len(facts)} relation(s) in {relations.scored} pair(s) of {len(document.entities)} entities."
    if left_out := relations.too_far + relations.wrong_types:
        note += f" {left_out} more pair(s) were too far apart or of other types."
    return "".join(parts) + f'<div class="note">{note}</div>'
