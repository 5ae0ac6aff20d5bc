import logging
from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pytest
import torch
from helpers import DOCUMENT, QUERY, S, by_label, new_extractor, tiny_encoder

import modeling_fsre
from modeling_fsre.models.matmul import has_int8

LONG = {"text": "Dorafen " + "was stored overnight and " * 25 + "KRX2.", "head": "Dorafen", "tail": "KRX2"}
FILLER = "The samples were stored overnight. " * 120


@pytest.fixture
def encoded_count(extractor, monkeypatch):
    counts, encode = [], extractor.model.encode
    monkeypatch.setattr(extractor.model, "encode", lambda **kw: counts.append(len(kw["input_ids"])) or encode(**kw))
    return counts


@pytest.mark.parametrize("method", ["KEPN", "SACT", "Proto"])
@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "modernbert"])
def test_scores_depend_on_nothing_but_the_pair_and_the_support(tmp_path, kind, method):
    extractor = new_extractor(tiny_encoder(tmp_path / "encoder", kind), method)
    alone = by_label(extractor(QUERY, support=S))
    assert sum(alone.values()) == pytest.approx(1) and alone.keys() == {*S, "no_relation"}
    assert by_label(extractor([LONG, QUERY, S["acquired"][0]], support=S)[1]) == pytest.approx(alone, abs=1e-4)
    assert by_label(extractor(QUERY, support=dict(reversed(S.items())))) == pytest.approx(alone, abs=1e-4)

    output = extractor.model(**extractor.processor([QUERY, LONG], support=S, return_tensors="pt"))
    scores = torch.cat([output.logits[0], output.none_logits[:1]]).softmax(0)
    assert dict(zip([*S, "no_relation"], scores.tolist(), strict=True)) == pytest.approx(alone, abs=1e-4)

    extractor.save_pretrained(tmp_path / "saved")
    for dtype, tolerance in (("float32", 1e-6), ("bfloat16", 0.02)):
        again = modeling_fsre.load(tmp_path / "saved", dtype=dtype, device="cpu")
        assert by_label(again([QUERY, LONG], support=S)[0]) == pytest.approx(alone, abs=max(tolerance, 1e-4))


@pytest.mark.skipif(not has_int8(), reason="needs VNNI instructions")
def test_int8_is_close_and_ignores_the_batch(encoder, extractor):
    quantized = new_extractor(encoder, dtype="int8")
    alone = by_label(quantized(QUERY, support=S))
    assert alone == pytest.approx(by_label(extractor(QUERY, support=S)), abs=0.05)
    assert by_label(quantized([LONG] * 5 + [QUERY], support=S)[-1]) == pytest.approx(alone, abs=0.02)


def test_forms_of_input_and_output(extractor):
    expected = extractor(QUERY, support=S)
    assert [entry["score"] for entry in expected] == sorted((entry["score"] for entry in expected), reverse=True)
    marked = "<e1>Dorafen</e1> inhibits <e2>KRX2</e2>."
    spans = {"head": {"start": 0, "end": 7}, "tail": {"start": 17, "end": 21, "text": "KRX2"}}
    for form in (marked, {"text": marked}, QUERY | {"head": "Dorafen", "tail": "KRX2"}, QUERY | spans):
        assert extractor(form, support=S) == expected
    assert extractor([], support=S) == []
    assert extractor(datasets.Dataset.from_list([QUERY]), support=S) == [expected]
    assert next(extractor((pair for pair in [QUERY]), support=S)) == expected
    assert extractor(QUERY, support=S, top_k=2) == expected[:2]
    closed = by_label(extractor(QUERY, support=S, allow_none=False))
    assert closed.keys() == S.keys() and sum(closed.values()) == pytest.approx(1)


def test_a_dataset_of_labelled_pairs_is_a_support_set(extractor):
    rows = datasets.Dataset.from_list([{"text": text, "label": name} for name, texts in S.items() for text in texts])
    assert extractor(QUERY, support=rows) == extractor(QUERY, support=S)
    numbered = modeling_fsre.read_support(rows.class_encode_column("label"))
    assert extractor(QUERY, support=numbered) == extractor(QUERY, support=S)


def test_descriptions_count_and_can_stand_alone(extractor, encoder):
    described = {"description": "the head lowers the activity of the tail"}
    before = by_label(extractor(QUERY, support=S))["inhibits"]
    after = by_label(extractor(QUERY, support=S | {"inhibits": described | {"examples": S["inhibits"]}}))["inhibits"]
    assert abs(before - after) > 1e-5
    assert sum(by_label(extractor(QUERY, support={"inhibits": described})).values()) == pytest.approx(1)
    with pytest.raises(ValueError, match="'inhibits' has no example"):
        new_extractor(encoder, "Proto")(QUERY, support={"inhibits": described})


def test_a_counter_example_raises_no_relation(extractor):
    before = by_label(extractor(QUERY, support=S))["no_relation"]
    assert by_label(extractor(QUERY, support=S | {"no_relation": [QUERY]}))["no_relation"] > before


def test_a_sentence_end_between_the_entities_raises_no_relation(encoder, extractor):
    pairs = [
        QUERY,
        "<e1>Dorafen</e1> was added. Then <e2>KRX2</e2> fell.",
        "<e1>Dr. Marsk</e1> met Mr. <e2>Verrel</e2>.",
    ]
    indifferent = new_extractor(encoder, sentence_penalty=0.0)
    found, plain = (e.model(**e.processor(pairs, support=S)).none_logits for e in (extractor, indifferent))
    assert (found - plain).tolist() == pytest.approx([0, 3, 0], abs=1e-4)
    assert (
        by_label(extractor(pairs[1], support=S))["no_relation"]
        > by_label(indifferent(pairs[1], support=S))["no_relation"]
    )


def test_threshold_picks_the_answer_and_leaves_the_scores(extractor):
    scores = by_label(extractor(QUERY, support=S))
    best = max(S, key=scores.get)
    for threshold, answer in ((scores[best], best), (scores[best] + 1e-9, "no_relation")):
        ranking = extractor(QUERY, support=S, threshold=threshold)
        assert ranking[0]["label"] == answer and by_label(ranking) == scores


def test_explain_names_the_nearest_example(extractor):
    answer = extractor(S["acquired"][1], support={"acquired": S["acquired"]}, allow_none=False, explain=True)[0]
    assert answer["nearest"]["text"] == "Quillon was taken over by Brantic."
    assert answer["nearest"]["similarity"] == pytest.approx(1, abs=1e-4)


def test_prepare_add_and_remove_encode_only_what_is_new(extractor, encoded_count):
    relations = extractor.prepare({name: S[name] for name in ("inhibits", "acquired")})
    relations.add({"based in": S["based in"], "acquired": [QUERY]})
    relations.remove("acquired", [QUERY])
    found = extractor([QUERY] * 3, support=relations)
    # Examples, their reversals and the relations' texts; then two examples and a text; nothing; the queries.
    assert encoded_count == [5 + 5 + 2, 2 + 2 + 1, 0, 3]
    assert by_label(found[0]) == pytest.approx(by_label(extractor(QUERY, support=S)), abs=1e-4)
    relations.remove("inhibits")
    with pytest.raises(ValueError, match="example 1"):
        relations.add({"sold": [QUERY, "no markers"]})
    assert list(relations) == ["acquired", "based in"]


def test_threads_give_the_answers_of_one(extractor):
    relations, pairs = extractor.prepare(S), [QUERY, LONG, *S["acquired"]] * 8
    jobs = [(pair, support) for pair in pairs for support in (relations, {"inhibits": S["inhibits"]})]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda job: extractor(job[0], support=job[1]), jobs))
    assert found == [extractor(pair, support=support) for pair, support in jobs]


def test_extract_scores_each_ordered_pair_and_keeps_the_users_fields(extractor):
    entities = [{"start": np.int64(0), "end": 7, "entity_group": "ORG", "score": np.float32(0.5)}, [15, 21], [29, 35]]
    found = extractor.extract(DOCUMENT | {"id": "d", "entities": entities}, support=S, allow_none=False)
    assert len(found) == found.scored == 6 and {edge["id"] for edge in found} == {"d"}
    assert found[0]["head"] == {
        "text": "Brantic",
        "start": 0,
        "end": 7,
        "entity_group": "ORG",
        "type": "ORG",
        "score": 0.5,
    }
    assert type(found[0]["head"]["score"]) is float
    for edge in found:
        answer = extractor(edge | {"text": DOCUMENT["text"]}, support=S, allow_none=False)[0]
        assert (answer["label"], answer["score"]) == (edge["label"], pytest.approx(edge["score"], abs=1e-4))


def test_symmetric_relations_give_one_edge(extractor):
    rivals = {"rival": {"examples": S["acquired"], "symmetric": True}}
    assert len(extractor.extract(DOCUMENT, support=rivals, allow_none=False)) == 3


def test_by_default_a_relation_keeps_its_better_direction(encoder):
    eager, support = new_extractor(encoder, none_score=-1.0), {"acquired": {"description": "bought"}}
    both, kept = (eager.extract(DOCUMENT, support=support, threshold=threshold) for threshold in (0.5, None))
    assert kept == [max(both[n : n + 2], key=lambda edge: edge["score"]) for n in (0, 2, 4)]


def test_types_rule_pairs_out_before_encoding(extractor, encoded_count):
    relations = extractor.prepare(
        {"based in": {"examples": S["based in"], "head_types": ["ORG"], "tail_types": ["loc"]}}
    )
    typed = DOCUMENT | {"entities": [[0, 7, "ORG"], [15, 21, "LOC"], [29, 35, "PER"]]}
    found = extractor.extract(typed, support=relations, threshold=0)
    assert [(e["head"]["text"], e["tail"]["text"]) for e in found] == [("Brantic", "Ombrex")]
    assert found.wrong_types == 5 and encoded_count[1:] == [1]
    assert extractor(QUERY | {"head_type": "PER"}, support=relations)[0] == {"label": "no_relation", "score": 1.0}


def test_a_long_document_scores_near_pairs_and_counts_the_rest(extractor, caplog):
    sentence = "Dorafen inhibits KRX2. " + "The samples were stored overnight. " * 10
    entities = [[n * len(sentence) + a, n * len(sentence) + b] for n in range(700) for a, b in ((0, 7), (17, 21))]
    with caplog.at_level(logging.WARNING):
        first, empty, last = extractor.extract(
            [{"text": sentence * 700, "entities": entities}, {"text": "", "entities": []}, DOCUMENT],
            support=S,
            allow_none=False,
        )
    assert (len(first), first.too_far, len(empty), len(last)) == (1400, 1400 * 1399 - 1400, 0, 6)
    assert "left out 1957200 pair(s)" in caplog.text
    assert len(extractor.extract(DOCUMENT, support=S, allow_none=False, max_distance=8)) == 4


def test_a_deep_pair_is_scored_and_a_far_pair_is_flagged(extractor):
    deep = extractor({"text": FILLER + QUERY["text"], "head": [4200, 4207], "tail": [4217, 4221]}, support=S)
    assert deep == extractor(QUERY, support=S) and "shortened" not in deep[0]
    far = {"text": f"Dorafen was added. {FILLER}KRX2 fell.", "head": [0, 7], "tail": [4219, 4223]}
    assert extractor(far, support=S)[0]["shortened"] is True


def test_labelled_documents_as_support(extractor, caplog):
    edges = [(0, 1, "owns"), (0, 1, "operates"), (0, 0, "named")]
    document = {"text": "Norvane owns and runs Tessalo near Ardle", "entities": [[0, 7], [22, 29], [35, 40]]}
    document["relations"] = [{"head": head, "tail": tail, "label": label} for head, tail, label in edges]
    for complete, negatives in ((False, 1), (True, 5)):
        relations = extractor.prepare(documents=[document], complete=complete)
        found = [(pair.head, pair.tail) for pair in relations.encoded.support.negatives()]
        assert list(relations) == ["owns", "operates"] and len(found) == negatives and ((0, 7), (22, 29)) not in found
    assert "skipped 1 relation(s) whose head is the tail" in caplog.text


@pytest.mark.parametrize(
    ("pair", "options", "message"),
    [
        ([QUERY, "<e1>a</e1> b"], {}, "pair 1: .*exactly one <e2>"),
        (QUERY | {"tail": [17, 99]}, {}, r"tail \[17, 99\] is not a span"),
        (QUERY | {"tail": [0, 7]}, {}, "the same span"),
        (QUERY | {"tail": [7, 8]}, {}, "is blank"),
        (QUERY | {"tail": {"start": 16, "end": 20, "text": "KRX2"}}, {}, "covers ' KRX', not 'KRX2'"),
        (QUERY | {"text": "x" * 10_000_001}, {}, "over the limit of 10,000,000"),
        (DOCUMENT, {}, "use extract"),
        (None, {}, "a pair is a string"),
        (QUERY, {"support": {}}, "at least one relation"),
        (QUERY, {"support": {"a": {"example": []}}}, "relation 'a': unknown key 'example'"),
        (QUERY, {"support": {"a": S["acquired"][0]}}, "expected a list of examples"),
        (QUERY, {"support": dict.fromkeys(map(str, range(10_001)), [])}, "over the limit of 10,000"),
        (QUERY, {"support": None}, "no default support"),
        (QUERY, {"treshold": 0.5}, "unknown option 'treshold'"),
        (QUERY, {"threshold": 50}, "from 0 to 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(extractor, pair, options, message):
    with pytest.raises(ValueError, match=message):
        extractor(pair, **{"support": S} | options)


def test_a_generator_answers_what_came_before_a_bad_pair(extractor):
    results = extractor(iter([QUERY, "bad"]), support=S)
    assert next(results) == extractor(QUERY, support=S)
    with pytest.raises(ValueError, match="pair 1"):
        next(results)
