"""FewRel and episodes."""

import json
import os
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import FEWREL, S, made_up_fewrel
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from modeling_fsre import EpisodeCollator, EpisodeSampler, fewrel_relations, load_fewrel, read_support


@pytest.fixture(scope="module")
def relations(data_dir):
    return list(fewrel_relations("train_wiki", data_dir).values())


def test_a_changed_file_gives_new_rows(tmp_path):
    path = made_up_fewrel(tmp_path) / "val_wiki.json"
    row, before = load_fewrel("val_wiki", tmp_path)[0], path.stat()
    assert (row["label"], row["name"], row["description"]) == ("P14", "verbo", "the head verbo the tail")
    path.write_text(path.read_text().replace("verbo", "verbz"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_fewrel("val_wiki", tmp_path)[0]["text"] == row["text"].replace("verbo", "verbz")
    path.write_text(json.dumps({"P14": [{"tokens": ["a"], "h": ["a", "", [[0]]], "t": ["b", "", [[4]]]}]}))
    with pytest.raises(ValueError, match="P14 record 1: the tail"):
        load_fewrel("val_wiki", tmp_path)


def test_files_are_downloaded_once(data_dir, monkeypatch):
    monkeypatch.delenv("FEWREL_DIR", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=data_dir)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("FEWREL_URL", f"http://127.0.0.1:{server.server_port}")
        assert len(load_fewrel("val_wiki")) == 144
        with pytest.raises(ValueError, match="could not download .*val_nyt.json.*FEWREL_DIR"):
            load_fewrel("val_nyt")
        server.shutdown()
    assert len(load_fewrel("val_wiki")) == 144


@pytest.mark.slow
@pytest.mark.skipif(not FEWREL, reason="needs FEWREL_DIR")
def test_the_real_splits():
    sizes = {"val_wiki": 11_200, "val_nyt": 2500, "val_semeval": 8851, "val_pubmed": 1000, "pubmed_unsupervised": 2500}
    assert {split: len(load_fewrel(split)) for split in sizes} == sizes
    trained = set(load_fewrel("train_wiki")["label"])
    assert len(trained) == 64 and not trained & set(load_fewrel("val_wiki")["label"])


@given(st.integers(1, 10), st.integers(1, 5), st.integers(1, 4), st.sampled_from([0, 0.5]), st.integers(0, 99))
def test_episodes(relations, n_way, k_shot, n_query, none_rate, seed):
    episode = EpisodeSampler(relations, n_way, k_shot, n_query, none_rate, seed=seed)[3]
    assert episode == EpisodeSampler(relations, n_way, k_shot, n_query, none_rate, seed=seed)[3]
    for turned in [episode] if none_rate else episode.rotations():
        names = [relation.name for relation in turned.relations]
        support = {pair for relation in turned.relations for pair in relation.examples}
        assert (
            len(support) == n_way * k_shot
            and len(turned.queries) == n_way * n_query
            and not support & set(turned.queries)
        )
        for query, label in zip(turned.queries, turned.labels, strict=True):
            verb = query.text.split()[1]
            assert label == (names.index(verb) if verb in names else -1)


def test_position_gives_no_label_away_and_the_none_rate_holds(relations):
    first = Counter(episode.labels[0] for episode in EpisodeSampler(relations, 4, 1, none_rate=0.2, episodes=2000))
    assert first.keys() == {-1, 0, 1, 2, 3} and all(330 < count < 470 for count in first.values())


def test_too_few_relations_or_examples():
    few = read_support([{"relations": S}]).relations.values()
    with pytest.raises(ValueError, match="3 relations are available"):
        EpisodeSampler(few, 5, 1)
    with pytest.raises(ValueError, match="'based in' has 1 examples"):
        EpisodeSampler(few, 2, 1)


def test_a_data_loader_feeds_the_model(relations, extractor):
    sampler = EpisodeSampler(relations, 5, 2, 3, none_rate=0.3, episodes=8)
    outputs = [
        extractor.model(**batch) for batch in DataLoader(sampler, 4, collate_fn=EpisodeCollator(extractor.processor))
    ]
    assert [output.logits.shape for output in outputs] == [(4, 15, 5)] * 2 and outputs[0].loss.isfinite()
