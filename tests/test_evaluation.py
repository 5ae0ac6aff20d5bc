import json

import pytest
import torch
from helpers import DOCUMENT, FEWREL, SAMPLES, S, new_extractor, write_lines

from modeling_fsre import EncodedSplit, EpisodeCollator, EpisodeSampler, evaluate_labels, fewrel_relations
from modeling_fsre.evaluation.metric import EpisodeAccuracy
from modeling_fsre.evaluation.studies import paired_t_test


def test_the_metric():
    score = EpisodeAccuracy().compute(predictions=[[0, 1], [1, 1], [0, -1]], references=[[0, 1], [0, 1], [1, 0]])
    assert score == pytest.approx({"accuracy": 50, "interval": 1.96 * 50 / 3**0.5})


def test_the_paired_t_test():
    # The differences 1, 2, 3 give t = 2 * sqrt(3) with two degrees of freedom, where p = 1 - t / sqrt(t^2 + 2).
    assert paired_t_test([2, 7, 13], [1, 5, 10]) == pytest.approx(1 - 12**0.5 / 14**0.5)


@pytest.mark.parametrize("none_rate", [0, 0.5])
@pytest.mark.parametrize(("method", "marked_text"), [("KEPN", False), ("KEPN", True), ("SACT", True), ("Proto", False)])
def test_encoding_once_agrees_with_forward(encoder, data_dir, method, marked_text, none_rate):
    extractor = new_extractor(encoder, method, marked_text=marked_text)
    relations = fewrel_relations("val_wiki", data_dir).values()
    predicted, true, _ = EncodedSplit(extractor.embedder, relations).predict(5, 2, 20, seed=3, none_rate=none_rate)
    episodes = list(EpisodeSampler(relations, 5, 2, 1, none_rate, 20, seed=3))
    batch = EpisodeCollator(extractor.processor, with_reversals=True)(episodes)
    output = extractor.model(**batch)
    none = output.none_logits if none_rate else torch.full_like(output.none_logits, -torch.inf)
    assert torch.equal(predicted, torch.cat([none[..., None], output.logits], -1).argmax(-1) - 1)
    assert torch.equal(true, batch["labels"])


def test_evaluate_on_a_split(fsre, checkpoint, data_dir):
    arguments = ["evaluate", "--model", checkpoint, "--data-dir", data_dir, "--episodes", 100]
    results = json.loads(fsre(*arguments, "--json").out)["results"]
    assert [(r["n_way"], r["k_shot"], r["episodes"]) for r in results] == [
        (5, 1, 100),
        (5, 5, 100),
        (10, 1, 100),
        (10, 5, 100),
    ]
    assert results[1]["accuracy"] > 50  # Chance is 20, and these relations were never trained on.
    printed = fsre(*arguments, "--n-way", 5, "--k-shot", 0, 1, "--none-rate", 0, 0.15).out
    assert f"{results[0]['accuracy']:.2f}" in printed and "15% none of the above" in printed and "macro-F1" in printed


@pytest.mark.parametrize("with_names", [True, False])
def test_submit(fsre, checkpoint, data_dir, tmp_path, with_names):
    split = json.loads((data_dir / "val_wiki.json").read_text())
    ids = list(split)[:5]
    named = {"relation": ids} if with_names else {}
    tasks = [{"meta_train": [split[key][:1] for key in ids], "meta_test": split[key][0]} | named for key in ids]
    write_lines(tmp_path / "input.json", [tasks])
    arguments = ["submit", tmp_path / "input.json", "--model", checkpoint, "--data-dir", data_dir]
    assert json.loads(fsre(*arguments).out) == [0, 1, 2, 3, 4]
    tasks[2]["meta_test"] = {"tokens": []}
    write_lines(tmp_path / "input.json", [tasks])
    assert "task 3: the field 'h' is missing" in fsre(*arguments, status=2).err


@pytest.mark.slow
@pytest.mark.skipif(not (SAMPLES and FEWREL), reason="needs FSRE_SAMPLES and FEWREL_DIR")
@pytest.mark.parametrize(("name", "options", "least"), [("5-1", [], 85), ("5-1-0.5", ["--allow-none"], 65)])
def test_the_starter_answers_the_sample_leaderboard(fsre, name, options, least):
    answers = json.loads(fsre("submit", SAMPLES / f"leaderboard/input-{name}.json", *options).out)
    right = json.loads((SAMPLES / f"leaderboard/answers-{name}.json").read_text())
    assert sum(a == b for a, b in zip(answers, right, strict=True)) >= least and (-1 in answers) == bool(options)


def test_scores_on_own_labels(extractor):
    support = {"acquired": S["acquired"]}
    edges = extractor.extract(DOCUMENT, support=support, threshold=0)
    ranked = sorted(edges, key=lambda edge: -edge["score"])
    index = {0: 0, 15: 1, 29: 2}
    gold = [
        {"head": index[e["head"]["start"]], "tail": index[e["tail"]["start"]], "label": "acquired"} for e in ranked[:2]
    ]
    records = [DOCUMENT | {"relations": gold}, {"text": S["acquired"][0], "label": "acquired"}]
    result = evaluate_labels(extractor, support, records, threshold=0, precision=0.6)
    assert result["micro"] == {"precision": 33.33, "recall": 100, "f1": 50, "true": 2, "predicted": 6}
    assert result["in_support"] == 1 and [error["error"] for error in result["worst_errors"]] == ["wrong"] * 4
    threshold = result["threshold_for_precision"]["threshold"]
    assert threshold == pytest.approx(ranked[2]["score"], abs=1e-5)
    assert evaluate_labels(extractor, support, records, threshold=threshold)["micro"]["precision"] == 66.67
    assert (
        evaluate_labels(
            extractor, support, [records[0], {"text": "<e1>a</e1> <e2>b</e2>", "label": "other"}], max_distance=0
        )["micro"]["true"]
        == 2
    )


def test_evaluate_on_own_files(fsre, checkpoint, support_file, tmp_path):
    test = write_lines(
        tmp_path / "test.jsonl", [DOCUMENT | {"relations": [{"head": 0, "tail": 1, "label": "acquired"}]}]
    )
    printed = fsre("evaluate", "--model", checkpoint, "--support", support_file, "--test", test, "--threshold", 1).out
    assert "all (micro)" in printed and "missed acquired('Brantic', 'Ombrex')" in printed


def test_a_study_resumes_and_its_figures_are_drawn(fsre, encoder, data_dir, checkpoint, tmp_path):
    shared = {"recipe": "kepn-paper", "encoder": str(encoder), "max_steps": 2, "held_out": 0, "warmup": 0}
    variants = {"KEPN": {}, "alpha 0.1": {"config": {"alpha": 0.1, "fusion": "add"}, "against": "KEPN"}}
    study = write_lines(
        tmp_path / "tiny.yaml", [{"shared": shared, "variants": variants, "seeds": [0, 1], "episodes": 20}]
    )
    arguments = ["study", study, "--data-dir", data_dir, "--results-dir", tmp_path, "--runs-dir", tmp_path / "runs"]
    table = fsre(*arguments).out
    assert "(p = " in table and len(list((tmp_path / "tiny").iterdir())) == 4
    (tmp_path / "tiny" / "kepn-seed1.json").unlink()
    again = fsre(*arguments)
    assert again.err.count("wrote") == 1 and again.out.split("|")[:20] == table.split("|")[:20]

    for figure in ("tasks", "embeddings", "confusion", "sweep"):
        options = ["--data-dir", data_dir, "--episodes", 10, "--results", tmp_path / "tiny"]
        fsre("plot", figure, "--model", checkpoint, "--output", tmp_path / f"{figure}.png", *options)
        assert (tmp_path / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
