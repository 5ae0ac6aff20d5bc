"""The starter model with its real encoder, which is downloaded once."""

import json
import sys

import pytest
from helpers import DOCUMENT, QUERY, ROOT, S, by_label, run

import modeling_fsre

pytestmark = pytest.mark.slow
SAMPLE = ROOT / "modeling_fsre/sample"


def triples(relations):
    return [(edge["label"], edge["head"]["text"], edge["tail"]["text"]) for edge in relations]


@pytest.mark.parametrize("support", [S, {"acquired": S["acquired"]}], ids=["three relations", "one relation"])
def test_three_entities_one_fact(starter, support):
    assert triples(starter.extract(DOCUMENT, support=support)) == [("acquired", "Brantic", "Ombrex")]


def test_a_pair_its_reversal_and_its_negation(starter):
    reversal = QUERY | {"head": QUERY["tail"], "tail": QUERY["head"]}
    negation = {"text": "Dorafen did not inhibit KRX2 kinase.", "head": [0, 7], "tail": [24, 35]}
    assert [ranking[0]["label"] for ranking in starter([QUERY, reversal, negation], support=S)] == [
        "inhibits",
        "no_relation",
        "no_relation",
    ]


def test_descriptions_alone(starter):
    support = {
        "born in": {"description": "the place where the person was born"},
        "employer": {"description": "the company for which the person works"},
    }
    pairs = ["<e1>Oda Marsk</e1> was born in <e2>Oslo</e2>.", "<e1>Oda Marsk</e1> is an engineer at <e2>Norvane</e2>."]
    assert [ranking[0]["label"] for ranking in starter(pairs, support=support)] == list(support)


def test_a_counter_example_corrects_its_pair(starter):
    pair = "<e1>Brantic</e1> has a small branch office in <e2>Oslo</e2>."
    assert starter(pair, support=S)[0]["label"] == "based in"
    assert starter(pair, support=S | {"no_relation": [pair]})[0]["label"] == "no_relation"


def test_it_is_small_works_offline_and_saves_as_an_ordinary_model(starter, tmp_path):
    assert sum(path.stat().st_size for path in (ROOT / "modeling_fsre/starter").iterdir()) <= 12_000_000
    code = (
        f"import json, modeling_fsre; print(json.dumps(modeling_fsre.load(dtype='float32')({QUERY!r}, support={S!r})))"
    )
    exact = by_label(json.loads(run(sys.executable, "-c", code, env={"HF_HUB_OFFLINE": "1"}).stdout))
    assert by_label(starter(QUERY, support=S)) == pytest.approx(exact, abs=0.02)
    starter.save_pretrained(tmp_path)
    saved = modeling_fsre.load(tmp_path, dtype="float32")
    assert type(saved.model) is modeling_fsre.KEPNForFewShotRE
    assert by_label(saved(QUERY, support=S)) == pytest.approx(exact, abs=1e-4)


def test_from_a_long_plain_text_to_triples(fsre, tmp_path):
    text = "The samples were stored overnight. " * 200 + "\r\n\r\n" + (SAMPLE / "news.txt").read_text()
    (tmp_path / "long.txt").write_bytes(text.encode())
    (result,) = fsre("extract", SAMPLE / "support.yaml", tmp_path / "long.txt", "--ner", "dslim/bert-base-NER").lines()
    assert set(triples(result["relations"])) == {
        ("acquired", "Halvern Robotics", "Corvane Systems"),
        ("founded by", "Corvane Systems", "Mira Oakhurst"),
        ("based in", "Halvern Robotics", "Rotterdam"),
    }
    assert all(text[e["tail"]["start"] : e["tail"]["end"]] == e["tail"]["text"] for e in result["relations"])
