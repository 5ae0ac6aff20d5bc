"""Our own forms, as people and spreadsheets save them."""

import json

import pytest

from modeling_fsre import Reader, read_pairs, read_support

EXPECTED = [('Norvane, "the firm", bought Tessalo.', (0, 7), (28, 35), "acquired")]
QUOTED = '"Norvane, ""the firm"", bought Tessalo."'
MARKED = '"<e1>Norvane</e1>, ""the firm"", bought <e2>Tessalo</e2>."'
RECORD = {"text": EXPECTED[0][0], "head": [0, 7], "tail": "Tessalo", "label": "acquired"}
FILES = {
    "markers": f"text,label\n{MARKED},acquired\n",
    "names": f"label\thead\ttail\ttext\nacquired\tNorvane\tTessalo\t{QUOTED}\n",
    "offsets": f"Text;Head Start;HEAD_END; tail_start ;tail-end;Label;;\n{QUOTED};0;7,0;28;35.0; acquired ;;\n",
    "title": f"sep=;\nExamples, as text;\n;\n\ntext;label\n;\n{MARKED};acquired\n\n;\n",
    "jsonl": f"\n{json.dumps(RECORD)}\n\n",
    "json": json.dumps([{key.title(): value for key, value in RECORD.items()}], indent=2),
    "support": json.dumps({"relations": {"acquired": [RECORD]}}, indent=2),
    "yaml": f"# examples\nrelations:\n  acquired:\n    - {json.dumps(RECORD)}\n",
}


def save(tmp_path, content):
    (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "file"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("form", FILES)
def test_every_way_to_save_gives_the_same(tmp_path, form, start, newline):
    path = save(tmp_path, start + FILES[form].replace("\n", newline))
    assert [(pair.text, pair.head, pair.tail, pair.label) for pair in read_pairs(path)] == EXPECTED
    assert list(read_support(path).relations) == ["acquired"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FILES["markers"].encode("utf-16"), "not UTF-8"),
        ("text,label\n<e1>Café</e1> <e2>b</e2>,r\n".encode("cp1252"), "line 2: character 7 is not valid UTF-8"),
        ("text,label\n<e1>a</e1>, then <e2>b</e2>,r\n", "line 2: 3 cells under 2 columns"),
        ('text,label\n"<e1>a</e1> <e2>b</e2>,r\nmore,r\n', "lines 2-3: unexpected end of data"),
        ("text,Text\na,b\n", "'text' stands twice"),
        ("sentence,label\na,b\n", 'a header with a "text" column'),
        ("text,head_start,head_end,tail\na b,0,1.234,b\n", "head_end must be a whole number"),
        ("relations:\n  a: []\n  a: []\n", "'a' stands twice"),
        ("relations:\n  no: []\n", "must be a string"),
        ('{"acquired": ["<e1>a</e1> <e2>b</e2>"]}', 'under the key "relations"'),
        ('{"text": "<e1>a</e1> <e2>b</e2>"}', "line 1: it has no label"),
        ("", "no relation was found"),
    ],
)
def test_ambiguous_or_bad_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_support(save(tmp_path, content))


def test_suspect_offsets_and_labels_are_noted(tmp_path):
    reader = Reader(
        save(tmp_path, "text,head_start,head_end,tail,label\n Norvane bought B,0,7,B,Buys\nA B,0,1,B,buys\n")
    )
    reader.support()
    assert "1 span(s) that cut a word" in reader.report.summary() and "letter case" in reader.report.summary()


def test_a_bad_line_costs_only_itself(tmp_path):
    errors, line = [], json.dumps(RECORD)
    path = save(tmp_path, f'{line[:-5]}\n{line}\n[1]\n{{"text": 5}}\n{line}\n')
    assert len(list(Reader(path, on_error=errors.append).pairs())) == 2
    assert [error.split(", ")[1][:6] for error in errors] == ["line 1", "line 3", "line 4"]


def test_a_support_file_keeps_its_settings_and_documents(tmp_path):
    document = {
        "text": "A met B and C",
        "entities": [[0, 1], [6, 7], [12, 13]],
        "relations": [{"head": 0, "tail": 1, "label": "met"}],
    }
    content = {"relations": {"met": {"description": "d", "symmetric": True, "head_types": "PER"}, "bare": {}}}
    support = read_support(save(tmp_path, json.dumps(content | {"documents": [document], "complete": True})))
    settings = {"description": "d", "head_types": ["per"], "symmetric": True}
    assert support.to_dict()["met"] == settings | {"examples": ["<e1>A</e1> met <e2>B</e2> and C"]}
    assert list(support.relations) == ["met", "bare"] and len(support.negatives()) == 4
