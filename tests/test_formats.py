"""Other tools' files."""

import json

import pytest
from helpers import SAMPLES
from hypothesis import assume, given
from hypothesis import strategies as st

from modeling_fsre import Reader, read_pairs

TOKENS = ["Norvane", "bought", "Tessalo", "."]
BOUGHT = [("acquired", "Norvane", "Tessalo")]


def triples(pairs):
    return [(pair.label, pair.text[slice(*pair.head)], pair.text[slice(*pair.tail)]) for pair in pairs]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "file.json"
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        reader = Reader(path, **options)
        return list(reader.pairs(options.get("on_error") is not None)), reader.report.summary()

    return read


@pytest.mark.parametrize(
    "content",
    [
        [{"token": TOKENS, "subj_start": 0, "subj_end": 0, "obj_start": 2, "obj_end": 2, "relation": "acquired"}],
        {"text": "Norvane bought Tessalo.", "h": {"pos": [0, 7]}, "t": {"pos": [15, 22]}, "relation": "acquired"},
        {"acquired": [{"tokens": TOKENS, "h": ["norvane", "", [[0]]], "t": ["tessalo", "", [[2]]]}]},
        repr({"token": TOKENS, "h": {"pos": [2, 3]}, "t": {"pos": [0, 1]}, "relation": "acquired(e2,e1)"}),
    ],
)
def test_offset_units(read, content):
    assert triples(read(content)[0]) == BOUGHT


def test_character_offsets_beside_tokens_are_an_error(read):
    with pytest.raises(ValueError, match=r"line 1: the head \[0, 7\] .* 4 tokens; these look like character offsets"):
        read({"token": TOKENS, "h": {"pos": [0, 7]}, "t": {"pos": [15, 22]}, "relation": "acquired"})
    with pytest.raises(ValueError, match="covers 'bought', not 'norvane'"):
        read({"token": TOKENS, "h": {"pos": [1, 2], "name": "norvane"}, "t": {"pos": [2, 3]}, "relation": "acquired"})


def test_blank_tokens(read):
    tokens = ["\n", "Norvane", "\u00a0", "bought", "", " ", "Tessalo", "Labs", "."]
    item = {"tokens": tokens, "h": ["norvane", "", [[1]]], "t": ["tessalo labs", "", [[6, 7]]]}
    assert triples(read({"acquired": [item]})[0]) == [("acquired", "Norvane", "Tessalo Labs")]
    with pytest.raises(ValueError, match="acquired record 1: the head is blank"):
        read({"acquired": [item | {"h": ["norvane", "", [[2]]]}]})


@given(st.lists(st.sampled_from(["a", "Éb", "📈", "", " ", "\n", "c d"]), min_size=2, max_size=9), st.data())
def test_token_spans_keep_their_text(tokens, data):
    spans = [sorted(data.draw(st.lists(st.integers(0, len(tokens) - 1), min_size=2, max_size=2))) for _ in range(2)]
    words = [" ".join(tokens[first : last + 1]).split() for first, last in spans]
    assume(all(words) and words[0] != words[1])
    record = dict(zip(("subj_start", "subj_end", "obj_start", "obj_end"), spans[0] + spans[1], strict=True))
    assert [text.split() for text in triples(read_pairs([record | {"token": tokens}]))[0][1:]] == words


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_semeval(read, start):
    lines = ['1\t"The "minor" <e1>leak</e1> came from a<e2>crack</e2>."', "Cause-Effect(e2,e1)"]
    lines += [
        "Comment: compare <e1>leak<e2>",
        "",
        '2\t"A <e1>kettle</e1> stood near the <e2>door</e2>."',
        "Other",
        "Comment:",
    ]
    pairs, _ = read(start + "\r\n".join(lines))
    assert triples(pairs) == [("Cause-Effect", "crack", "leak"), ("no_relation", "kettle", "door")]
    assert pairs[0].text == 'The "minor" leak came from acrack.'


def region(name, start, end, text):
    return {"id": name, "type": "labels", "value": {"start": start, "end": end, "text": text, "labels": ["ORG"]}}


def arrow(source, target, direction, *labels):
    return {"type": "relation", "from_id": source, "to_id": target, "direction": direction, "labels": list(labels)}


def test_label_studio(read, fsre, tmp_path):
    regions = [region("a", 0, 8, "Tessalo "), region("b", 22, 29, "Norvane"), region("c", 42, 48, "Ombrex")]
    arrows = [arrow("a", "b", "left", "acquired"), arrow("b", "c", "bi", "rival of"), arrow("a", "c", "right")]
    annotations = [
        {"was_cancelled": False, "completed_by": {"email": "annotator@example.org"}, "result": arrows + regions},
        {"was_cancelled": True, "result": [arrow("c", "a", "right", "acquired"), *regions]},
    ]
    task = {
        "data": {"title": "News", "body": "Tessalo was bought by Norvane, a rival of Ombrex."},
        "annotations": annotations,
    }
    pairs, summary = read([task], on_error=pytest.fail)
    assert triples(pairs)[:3] == [*BOUGHT, ("rival of", "Norvane", "Ombrex"), ("rival of", "Ombrex", "Norvane")]
    assert triples(pairs)[3:] == [("no_relation", "Tessalo", "Norvane"), ("no_relation", "Ombrex", "Tessalo")]
    assert "1 cancelled annotation(s), 1 unlabelled relation(s)" in summary
    printed = fsre("convert", tmp_path / "file.json")
    assert len(printed.lines()) == 3 and "example.org" not in printed.out + printed.err


EMOJI = "📈📈 Norvane bought Tessalo today."


@pytest.mark.parametrize("shift", [0, 2])
def test_utf16_offsets(read, shift):
    entities = [{"id": 71, "start_offset": 18 + shift, "end_offset": 25 + shift, "label": "ORG"}]
    entities.append({"id": 40, "start_offset": 3 + shift, "end_offset": 10 + shift, "label": "ORG"})
    doccano = {"text": EMOJI, "entities": entities, "relations": [{"from_id": 40, "to_id": 71, "type": "acquired"}]}
    results = [region("a", 3 + shift, 10 + shift, "Norvane"), region("b", 18 + shift, 25 + shift, "Tessalo")]
    studio = [{"data": {"text": EMOJI}, "annotations": [{"result": [*results, arrow("a", "b", "right", "acquired")]}]}]
    for content in (doccano, json.dumps(doccano, indent=2), studio):
        assert [(pair.head, pair.tail) for pair in read(content)[0]] == [((3, 10), (18, 25))]
    results[0]["value"]["start"] += 3
    with pytest.raises(ValueError, match="record 1: the span .* not 'Norvane'"):
        read(studio)


@given(st.text("a📈é ", max_size=8), st.text("a📈é ", max_size=8))
def test_utf16_spans_keep_their_text(before, between):
    parts = [f"{before} ", "Nor📈vane", f" {between} ", "Tessalo"]
    ends = [len("".join(parts[: n + 1]).encode("utf-16-le")) // 2 for n in range(4)]
    entities = [{"id": n, "start_offset": ends[n], "end_offset": ends[n + 1]} for n in (0, 2)]
    record = {"text": "".join(parts), "entities": entities, "relations": [{"from_id": 0, "to_id": 2, "type": "r"}]}
    assert triples(read_pairs([record])) == [("r", "Nor📈vane", "Tessalo")]


def test_brat(tmp_path):
    (tmp_path / "doc.txt").write_bytes(b"Results\r\nDorafen blocks KRX and PLM kinases.\r\n")
    lines = ["R1\tinhibits Arg1:T1 Arg2:T3\t", "R2\tinhibits Arg2:T2 Arg1:T1\t", "T1\tDrug 9 16\tDorafen"]
    lines += [
        "T2\tProtein 24 27;36 43\tKRX kinases",
        "T3\tProtein 32 43\tPLM kinases",
        "#1\tAnnotatorNotes T1\tcheck dose",
    ]
    (tmp_path / "doc.ann").write_text("\n".join([*lines, "R3\tcauses Arg1:T1 Arg2:E1"]))
    reader = Reader(tmp_path)
    assert [(p.label, p.head, p.tail) for p in reader.pairs()] == [
        ("inhibits", (9, 16), (32, 43)),
        ("inhibits", (9, 16), (24, 43)),
    ]
    assert (
        "1 discontinuous span(s)" in reader.report.summary()
        and "1 relation(s) with an event" in reader.report.summary()
    )
    (tmp_path / "doc.txt").write_bytes(b"Our results\nDorafen blocks KRX and PLM kinases.\n")
    with pytest.raises(ValueError, match="doc.ann: T1 covers"):
        read_pairs(tmp_path)


def test_prodigy(read):
    head, child = (
        {"start": 0, "end": 7, "token_start": 0, "token_end": 0},
        {"start": 24, "end": 35, "token_start": 4, "token_end": 5},
    )
    relation = {"head": 0, "child": 5, "head_span": head, "child_span": child, "label": "No-rel"}
    task = {
        "text": "Dorafen did not inhibit KRX2 kinase.",
        "spans": [head, child],
        "relations": [relation],
        "answer": "accept",
    }
    assert triples(read(task)[0]) == [("No-rel", "Dorafen", "KRX2 kinase")]
    assert read(task, no_relation=["No-rel"])[0][0].label == "no_relation"
    for answer in ("reject", "ignore"):
        assert read(task | {"answer": answer}, on_error=pytest.fail) == (
            [],
            f"read nothing; skipped 1 task(s) answered '{answer}'",
        )


def test_a_forced_format_is_used(read):
    with pytest.raises(ValueError, match="line 1: the field 'subj_start' is missing"):
        read({"text": "<e1>a</e1> <e2>b</e2>"}, format="tacred")


@pytest.mark.skipif(not SAMPLES, reason="needs FSRE_SAMPLES")
@pytest.mark.parametrize(
    ("name", "count", "errors"),
    [
        ("semeval/TEST_FILE_FULL.TXT", 2717, 0),
        ("semeval/TEST_FILE.txt", 2717, 0),
        ("opennre/semeval_dev.txt", 1493, 0),
        ("opennre/wiki80_sample.txt", 400, 0),
        ("tacred/dev.json", 20, 0),
        ("brat", 12, 0),
        ("label-studio/export.json", 152, 0),
        ("prodigy/annotations.jsonl", 263, 0),  # 4 of its 267 are drawn twice
        ("doccano/export_example.jsonl", 3, 0),
        ("conll04/test.jsonl", 422, 0),
    ],
)
def test_real_files(name, count, errors):
    reported = []
    assert (len(list(Reader(SAMPLES / name, on_error=reported.append).pairs())), len(reported)) == (count, errors)
