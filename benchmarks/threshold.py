"""Chooses the default "no relation" threshold, on held-out training relations and CoNLL04's `valid` alone."""

import argparse
import json
from itertools import product
from pathlib import Path
from statistics import mean

from conll04 import MODES, remembering, score

import modeling_fsre as fsre
from modeling_fsre.cli.common import quieten_libraries
from modeling_fsre.training.steps import training_data

NONE_SCORES, NONE_DROPS = (0.54, 0.56, 0.58, 0.6), (0.2, 0.27, 0.34, 0.41)


def measure(extractor, held_out, valid):
    row = {mode: score(extractor, valid, None, mode, draws=5)["f1"] for mode in MODES}
    row["one example"] = score(extractor, valid, None, MODES[0], draws=5, examples=1)["f1"]
    row["names alone"] = score(extractor, valid, None, MODES[0], draws=1, examples=0)["f1"]
    for k_shot in (1, 5):
        row[f"none of the above, {k_shot}-shot"] = held_out.accuracy(5, k_shot, 400, none_rate=0.5)["accuracy"]
    return row | {"mean": round(mean(row.values()), 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path, help="a folder with CoNLL04's valid.jsonl")
    parser.add_argument("--model", default="starter")
    args = parser.parse_args()
    quieten_libraries()
    extractor, valid = remembering(fsre.load(args.model)), fsre.read_documents(args.data / "valid.jsonl")
    held_out, rows = fsre.EncodedSplit(extractor.embedder, training_data(fsre.load_recipe("starter")).held_out), []
    for none_score, none_drop in product(NONE_SCORES, NONE_DROPS):
        extractor.model.config.update(setting := {"none_score": none_score, "none_drop": none_drop})
        rows.append(setting | measure(extractor, held_out, valid))
        print(rows[-1], flush=True)
    print("best:", max(rows, key=lambda row: row["mean"]))
    (Path(__file__).parents[1] / "results/threshold.json").write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
