"""Cards, the widget, the endpoint, and publishing to a Hub on loopback."""

import json
import re
import runpy
import shutil
import sys
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from fake_hub import TOKEN, Hub
from helpers import DOCUMENT, QUERY, S, by_label, run, without_package, write_lines
from huggingface_hub import ModelCard, constants

import modeling_fsre


def serve(server):
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def hub(monkeypatch):
    server = Hub()
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    yield from serve(server)


def test_the_card_holds_the_runs_records_and_real_widget_outputs(fsre, checkpoint, data_dir, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    printed = fsre(
        "evaluate", "--model", folder, "--data-dir", data_dir, "--episodes", 50, "--json", "--update-card"
    ).out
    card = ModelCard.load(folder / "README.md")
    reported = [result.metric_value for result in card.data.eval_results if result.dataset_split == "val_wiki"]
    assert reported == [result["accuracy"] for result in json.loads(printed)["results"]]
    assert (card.data.pipeline_tag, card.data.datasets) == ("text-classification", ["thunlp/few_rel"])
    assert all(
        words in card.text for words in ("journal.pone.0286915", "app14010103", "CC BY-SA 4.0", "max_steps: 150")
    )
    extractor = modeling_fsre.load(folder, dtype="float32")
    assert len(card.data.widget) == 3 and card.text.split()[:2] == ["#", "fsre-kepn"]
    for example in card.data.widget:
        assert by_label(example["output"]) == pytest.approx(by_label(extractor(example["text"])), abs=2e-4)


def test_push_and_run_the_cards_code_without_the_package(fsre, hub, checkpoint, encoder, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    (folder / "notes.txt").write_text("private")
    fsre("push", folder, "someone/tiny")
    (files,) = hub.commits
    assert files.keys() == {path.name for path in checkpoint.iterdir()} >= {"handler.py", "requirements.txt"}
    assert hub.created["someone/tiny"].get("private") or hub.created["someone/tiny"]["visibility"] == "private"
    secrets = [TOKEN, str(encoder.parent), str(tmp_path), sys.prefix]
    assert not [(name, secret) for name, content in files.items() for secret in secrets if secret.encode() in content]

    (code,) = re.findall(r"```python\n(.*?)```", files["README.md"].decode(), re.DOTALL)
    assert 'checkpoint = "someone/tiny"' in code
    printed = without_package(code, tmp_path, {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home")})
    local = run(sys.executable, "-c", code.replace("someone/tiny", "."), cwd=folder).stdout
    assert printed == local and "'label': 'acquired'" in printed


def test_a_given_support_set_stays_text_in_the_card(fsre, hub, checkpoint, tmp_path):
    hostile = "<e1>A</e1>\n---\n{{ 7 * 7 }} ```<script> <e2>B</e2>"
    support = write_lines(tmp_path / "support.json", [{"relations": {"a: [b": [hostile]}}])
    fsre("push", checkpoint, "someone/tiny", "--support", support, "--public")
    card = ModelCard(hub.commits[0]["README.md"].decode())
    assert [example["text"] for example in card.data.widget] == [hostile] and "<script>" not in card.text
    assert by_label(card.data.widget[0]["output"]).keys() == {"a: [b", "no_relation"}
    assert not hub.created["someone/tiny"].get("private") and hub.created["someone/tiny"].get("visibility") != "private"


def test_an_edited_card_is_pushed_as_it_is(fsre, hub, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    (folder / "README.md").write_text((folder / "README.md").read_text() + "\nMy own words.\n")
    fsre("push", folder, "someone/tiny")
    assert hub.commits[0]["README.md"].endswith(b"My own words.\n")


def test_training_checks_the_token_first_and_survives_a_failed_upload(fsre, hub, tiny, tmp_path, monkeypatch, caplog):
    arguments = [
        "train",
        *tiny,
        "--max-steps",
        3,
        "--save-every",
        1,
        "--push-to-hub",
        "someone/run",
        "--output-dir",
        tmp_path / "run",
    ]
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert "cannot write to someone/run" in fsre(*arguments, status=2).err and not (tmp_path / "run").exists()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.refuse_commits = 1
    fsre(*arguments)
    assert "could not publish step 1" in caplog.text
    assert [json.loads(files["run.json"])["step"] for files in hub.commits] == [2, 3]
    assert hub.files["someone/run"]["model.safetensors"] == (tmp_path / "run/model.safetensors").read_bytes()
    assert not [name for name in hub.files["someone/run"] if "/" in name or name.endswith((".bin", ".pkl"))]


@pytest.mark.slow
def test_the_starter_is_pushed_as_an_ordinary_model(starter, fsre, hub):
    # `starter` has put the encoder, which the loopback Hub lacks, into the cache at its pinned revision.
    fsre("push", "starter", "someone/starter")
    (files,) = hub.commits
    card = ModelCard(files["README.md"].decode())
    assert len(files["model.safetensors"]) > 400_000_000 and "modeling_kepn.py" in files
    assert (card.data.base_model, card.data.license) == ("google-bert/bert-base-uncased", "cc-by-sa-4.0")


@pytest.mark.slow
def test_a_space_holds_all_that_its_page_needs(fsre, hub, checkpoint, tmp_path):
    fsre("push", checkpoint, "someone/page", "--space")
    (files,) = hub.commits
    assert (hub.created["someone/page"]["type"], hub.created["someone/page"]["sdk"]) == ("space", "gradio")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    # A Space has only what its requirements name. The page is built as there, but not served on all addresses.
    code = (
        "import sys, runpy, gradio; sys.modules.update(dict.fromkeys(['datasets', 'evaluate']))\n"
        "gradio.Blocks.launch = lambda page, **kw: print(page.title, sys.modules['modeling_fsre'].__file__)\n"
        "runpy.run_path('app.py')"
    )
    assert run(sys.executable, "-c", code, cwd=tmp_path).stdout.split() == [
        "fsre",
        str(tmp_path / "modeling_fsre/__init__.py"),
    ]


@pytest.fixture(scope="module")
def endpoint(checkpoint):
    """The checkpoint's handler.py, served as the Inference Endpoints toolkit serves it."""
    module = runpy.run_path(checkpoint / "handler.py")

    class Requests(BaseHTTPRequestHandler):
        def do_POST(self):
            try:
                status, body = 200, server.handler(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            except Exception as error:
                status, body = 400, {"error": str(error)}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    server = HTTPServer(("127.0.0.1", 0), Requests)
    server.handler = module["EndpointHandler"](str(checkpoint))
    yield from serve(server)


def post(endpoint, body, status=200):
    connection = HTTPConnection("127.0.0.1", endpoint.server_port)
    connection.request("POST", "/", json.dumps(body))
    response = connection.getresponse()
    content = json.loads(response.read())
    assert response.status == status, content
    return content


def test_the_endpoint_answers_the_widget_pairs_and_documents(endpoint, checkpoint):
    widget = post(endpoint, {"inputs": S["acquired"][0], "parameters": {"top_k": 3, "function_to_apply": "softmax"}})
    assert [entry.keys() for entry in widget] == [{"label", "score"}] * 3
    expected = modeling_fsre.load(checkpoint)([QUERY], support=S)
    assert post(endpoint, {"inputs": [QUERY], "parameters": {"support": S}}) == expected
    found = post(endpoint, {"inputs": DOCUMENT | {"id": 1}, "parameters": {"support": S, "allow_none": False}})
    assert (found["id"], len(found["relations"])) == (1, 6)


def test_a_repeated_support_set_is_not_encoded_again(endpoint, monkeypatch):
    model, sizes = endpoint.handler.extractor.model, []
    encode = model.encode
    monkeypatch.setattr(model, "encode", lambda **inputs: sizes.append(len(inputs["input_ids"])) or encode(**inputs))
    for _ in range(2):
        post(endpoint, {"inputs": QUERY, "parameters": {"support": {"new": S["acquired"]}}})
    assert sizes == [7, 1, 1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"text": "a"}, '"inputs"'),
        ({"inputs": "no markers"}, "exactly one <e1>"),
        ({"inputs": QUERY, "parameters": [1]}, '"parameters" must be'),
        ({"inputs": QUERY, "parameters": {"support": {"a": ["bad"]}}}, "relation 'a': example 0"),
        ({"inputs": QUERY, "parameters": {"support": "support.yaml"}}, "expected a list"),
        ({"inputs": [DOCUMENT, DOCUMENT | {"entities": [[5, 1]]}]}, "document 1: the entity 0"),
    ],
)
def test_the_endpoint_names_the_cause_of_bad_input(endpoint, body, message):
    assert message in post(endpoint, body, 400)["error"]
