import pytest
from helpers import QUERY, S, new_extractor, tiny_encoder
from hypothesis import assume, given
from hypothesis import strategies as st

from modeling_fsre import FewShotREProcessor, Pair, read_pairs


@pytest.fixture(scope="module")
def lossless(tmp_path_factory):
    """A byte-level processor, from whose tokens the exact text can be read back."""
    return new_extractor(tiny_encoder(tmp_path_factory.mktemp("bytes"), "roberta")).processor


def seen(processor, pair, support=S, index="query_index"):
    """What the model reads: the head, the tail and the whole sequence without its markers."""
    inputs = processor([pair], support=support)
    row = inputs[index][0]
    ids, markers = (
        inputs["input_ids"][row, : inputs["attention_mask"][row].sum()].tolist(),
        inputs["marker_positions"][row].tolist(),
    )
    assert len(set(markers)) == 4 and len(ids) <= processor.max_length

    def between(start, stop):
        return processor.tokenizer.decode([ids[n] for n in range(start + 1, stop) if n not in markers]).strip()

    return between(*markers[:2]), between(*markers[2:]), between(0, len(ids) - 1)


@pytest.mark.parametrize(("end", "tail"), [(23, "KRX2"), (22, "KRX")])
def test_markers_enclose_exactly_the_span(lossless, end, tail):
    text = "Dorafen (5 µM) cut KRX2-driven growth."
    assert seen(lossless, {"text": text, "head": [0, 7], "tail": [19, end]}) == ("Dorafen", tail, text)


@pytest.mark.parametrize(
    ("name", "description", "tail", "rest"),
    [
        ("head_office", None, "head office", ""),
        ("org: <e1>owner</e1>", "who holds it", "org: <e1>owner</e1>", ": who holds it"),
        ("owner", "who holds the shares. See also others.", "owner", ": who holds the shares."),
    ],
)
def test_a_marked_relation_text_has_the_name_as_its_tail(lossless, name, description, tail, rest):
    processor = FewShotREProcessor(lossless.tokenizer, marked_text=True)
    found = seen(processor, QUERY, {name: {"description": description}}, "text_index")
    assert found == ("the subject", tail, f"the {tail} of the subject{rest}")


def test_repeated_mentions():
    text = "KRX21 rose, KRX2 fell, and dorafen then blocked KRX2."
    assert read_pairs([{"text": text, "head": [27, 34], "tail": [48, 52]}])[0].tail == (48, 52)
    with pytest.raises(ValueError, match=r"ambiguous: it stands at \[12, 16\], \[48, 52\];"):
        read_pairs([{"text": text, "head": "dorafen", "tail": "KRX2"}])
    assert read_pairs([{"text": "北京是中国的首都", "head": "北京", "tail": "中国"}])[0].tail == (3, 5)


def test_nested_spans_repeat_no_text(lossless):
    pair = {"text": "The KRX2 promoter was silent.", "head": [4, 8], "tail": [4, 17]}
    assert seen(lossless, pair) == ("KRX2", "KRX2 promoter", pair["text"])
    head_start, head_end, tail_start, tail_end = lossless([pair], support=S)["marker_positions"][0]
    assert tail_start < head_start < head_end < tail_end


def test_marker_look_alikes_are_text(extractor):
    pair = {"text": "Dorafen [SEP] [unused0] <e1> blocks KRX2.", "head": [0, 7], "tail": [36, 40]}
    assert seen(extractor.processor, pair)[:2] == ("dorafen", "krx2")
    ids, tokenizer = extractor.processor([pair], support=S)["input_ids"][0].tolist(), extractor.processor.tokenizer
    assert ids.count(tokenizer.sep_token_id) == 1 and tokenizer.convert_tokens_to_ids("[unused0]") not in ids


@given(st.lists(st.integers(0, 3000), min_size=3, max_size=3), st.booleans())
def test_both_entities_stay_in_the_window(lossless, gaps, reverse):
    before, between, after = ("ab " * gap for gap in gaps)
    roles = ("tail", "head") if reverse else ("head", "tail")
    pair = {"text": f"{before}Dorafen {between}KRX2 {after}", roles[0]: "Dorafen", roles[1]: "KRX2"}
    assert seen(lossless, pair)[:2] == (("KRX2", "Dorafen") if reverse else ("Dorafen", "KRX2"))


@st.composite
def pairs(draw):
    text = draw(st.text(st.sampled_from("ab É<>/e1.\n📈中"), min_size=2, max_size=20))
    head, tail = (tuple(sorted(draw(st.sets(st.integers(0, len(text)), min_size=2, max_size=2)))) for _ in range(2))
    assume(head != tail and text[slice(*head)].strip() and text[slice(*tail)].strip())
    return Pair(text, head, tail)


@given(pairs())
def test_markers_round_trip(pair):
    assume(pair.marked())
    assert read_pairs([pair.marked()]) == read_pairs([pair.to_dict()]) == [pair]


@given(pairs())
def test_the_model_sees_any_entity_whole(lossless, pair):
    assert seen(lossless, pair)[:2] == (pair.text[slice(*pair.head)].strip(), pair.text[slice(*pair.tail)].strip())
