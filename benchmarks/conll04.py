"""Scores extraction on CoNLL04 (Roth and Yih): all ordered pairs of gold entities, 5 examples a relation from `valid`.

DATA is a folder with valid.jsonl and test.jsonl, as labelled documents.
"""

import argparse
import json
import random
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import mean

import torch

import modeling_fsre as fsre
from modeling_fsre.cli.common import quieten_libraries
from modeling_fsre.models.support import as_support
from modeling_fsre.training.build import build

MODES = ("examples and names", "types and complete documents")
ANY_DISTANCE = 10**6


class Remembering:
    """Encodes an item once for all draws, which is sound because a vector does not depend on its batch."""

    def __init__(self, embedder):
        self.embedder, self.model, self.known = embedder, embedder.model, {}

    def __call__(self, items):
        new = [item for item in dict.fromkeys(items) if item not in self.known]
        vectors, shortened = self.embedder(new)
        self.known |= dict(zip(new, zip(vectors, shortened, strict=True), strict=True))
        found = [self.known[item] for item in items]
        return torch.stack([vector for vector, _ in found]) if found else vectors, [flag for _, flag in found]


def remembering(extractor):
    extractor.embedder = Remembering(extractor.embedder)
    return extractor


def draw(documents, seed, mode, examples=5):
    """A support set, and the documents from which it came."""
    rng, labelled = random.Random(seed), [pair for document in documents for pair in document.labelled_pairs()]
    labels = sorted({pair.label for pair in labelled})
    chosen = {label: rng.sample([pair for pair in labelled if pair.label == label], examples) for label in labels}
    sources = [d for d in documents if any(pair.id == d.id for pairs in chosen.values() for pair in pairs)]
    if mode == MODES[0]:
        return as_support(chosen), sources
    types = {
        label: {"head_types": [pair.head_type for pair in pairs], "tail_types": [pair.tail_type for pair in pairs]}
        for label, pairs in chosen.items()
    }
    return as_support(types, sources, complete=True), sources


def score(extractor, valid, test, mode, draws, examples=5):
    """Without `test`, on the rest of `valid`."""
    results = []
    for seed in range(draws):
        support, sources = draw(valid, seed, mode, examples)
        results.append(fsre.evaluate_labels(extractor, support, test or [d for d in valid if d not in sources]))
    summary = {name: round(mean(r["micro"][name] for r in results), 2) for name in ("precision", "recall", "f1")}
    relations = {name: round(mean(r["relations"][name]["f1"] for r in results), 2) for name in results[0]["relations"]}
    return summary | {"draws": [result["micro"]["f1"] for result in results], "relations": relations}


def score_peer(fit, valid, test, mode, draws):
    """`fit` takes examples by label, with no_relation, and returns a function from pairs to [pairs, labels] scores."""
    pairs = [document.pair(*ends) for document in test for ends in document.nearby(ANY_DISTANCE)]
    truth, scores, waits = {(p, p.label) for document in test for p in document.labelled_pairs()}, [], []
    for seed in range(draws):
        support, _ = draw(valid, seed, mode)
        groups = {name: r.examples for name, r in support.relations.items()} | {fsre.NO_RELATION: support.negatives()}
        start = time.perf_counter()
        predict = fit(list(groups.values()))
        predict(pairs[:1])
        waits.append(time.perf_counter() - start)
        fits = [[r.admits(p.head_type, p.tail_type) for r in support.relations.values()] + [True] for p in pairs]
        possible = [number for number, row in enumerate(fits) if any(row[:-1])]
        best = predict([pairs[n] for n in possible]).masked_fill(~torch.tensor(fits)[possible], -torch.inf).argmax(1)
        answers = {
            (pairs[n], list(groups)[label]) for n, label in zip(possible, best, strict=True) if label < len(groups) - 1
        }
        scores.append(round(200 * len(answers & truth) / (len(answers) + len(truth)), 2))
    return {"f1": round(mean(scores), 2), "draws": scores, "seconds": round(waits[0], 1)}


def nearest_prototype():
    model, processor = build(fsre.load_recipe("kepn", marked_text=False))
    embed = remembering(fsre.FewShotREPipeline(model, processor=processor)).embedder

    def fit(groups):
        prototypes = torch.nn.functional.normalize(torch.stack([embed(group)[0].mean(0) for group in groups]))
        return lambda pairs: (embed(pairs)[0] @ prototypes.T).cpu()

    return fit


def setfit(groups, steps=100, class_weight=None):
    """SetFit's defaults on all-MiniLM-L6-v2, except that training stops early."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", head_params={"class_weight": class_weight}
    )
    rows = Dataset.from_list([{"text": pair.marked(), "label": n} for n, group in enumerate(groups) for pair in group])
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(output_dir=folder, max_steps=steps, save_strategy="no", report_to="none")
        Trainer(model=model, args=arguments, train_dataset=rows).train()
    return lambda pairs: model.predict_proba([pair.marked() for pair in pairs])


def first_answer(model, valid, mode):
    start = time.perf_counter()
    fsre.load(model)(valid[0].pair(0, 1), support=draw(valid, 0, mode)[0])
    return round(time.perf_counter() - start, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("name", help="the row in results/conll04.json: untrained, setfit[-balanced], or any other")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--dtype")
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    quieten_libraries()
    valid, test = (fsre.read_documents(args.data / f"{split}.jsonl") for split in ("valid", "test"))
    peers = {"setfit": setfit, "setfit-balanced": partial(setfit, steps=30, class_weight="balanced")}
    if args.name in ("untrained", *peers):
        fit = peers.get(args.name) or nearest_prototype()
        row = {mode: score_peer(fit, valid, test, mode, args.draws) for mode in MODES}
    else:
        extractor = remembering(fsre.load(args.model, dtype=args.dtype))
        row = {mode: score(extractor, valid, test, mode, args.draws) for mode in MODES}
        for mode in MODES if args.name == "starter" else ():
            row[mode]["seconds"] = first_answer(args.model, valid, mode)
    print(json.dumps(row, indent=1))
    path = Path(__file__).parents[1] / "results/conll04.json"
    rows = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(rows | {args.name: row}, indent=1) + "\n")


if __name__ == "__main__":
    main()
