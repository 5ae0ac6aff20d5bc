"""Writes the tables of the docs, and model_cards/, from the files in results/. With --check it only compares."""

import json
import re
import sys
from pathlib import Path

from modeling_fsre.evaluation.episodic import SETTINGS
from modeling_fsre.evaluation.studies import accuracy, markdown, read_results, table
from modeling_fsre.hub.card import model_card, setting

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"
HEADER = [f"{n}w{k}s" for n, k in SETTINGS]
PUBLISHED = {
    "val_wiki": {
        "Proto-BERT": (84.77, 89.57, 76.85, 83.42),
        "KEPN": (91.69, 93.74, 84.41, 87.53),
        "SACT": (92.31, 94.05, 86.92, 89.36),
        "PO-HRL": (93.38, 95.73, 88.65, 91.97),
    },
    "val_pubmed": {
        "KEPN, on the test set": (80.26, 89.14, 69.61, 83.78),
        "SACT with CP, on the test set": (81.28, 88.92, 68.18, 79.03),
        "PO-HRL": (82.39, 92.95, 73.82, 87.24),
    },
}
# KEPN's Table 5, as the mean of its seven seeds.
AFTER_1000_STEPS = {"Proto-BERT": (84.62, 88.19, 78.57, 81.5), "KEPN": (88.38, 91.21, 81.24, 83.46)}
# KEPN's Table 6 and SACT's Table 5, at 5w1s and 10w1s.
ABLATIONS = {
    "KEPN": (91.69, 84.41),
    "No local relation vector": (89.04, 80.29),
    "No global relation vector": (89.39, 80.14),
    "No relation text": (84.77, 76.85),
    "Addition": (89.15, 83.63),
    "Concatenation": (80.34, 73.78),
    "Weighted gate": (87.32, 79.23),
    "Attention": (89.26, 81.99),
    "Cross-entropy alone": (90.10, 82.63),
    "Triplet loss": (90.64, 83.42),
    "SACT": (96.48, 93.88),
    "No prototype attention": (94.89, 87.07),
    "No contrastive-center loss": (94.86, 87.47),
}
MNAV = {(1, 0.15): 79.06, (5, 0.15): 85.52, (1, 0.5): 81.69, (5, 0.5): 87.74}


def read(path):
    return json.loads(path.read_text())


def models():
    trained = {name: seeds[0] for name, seeds in read_results(RESULTS / "main").items()}
    return trained | {"starter": read(ROOT / "modeling_fsre/starter/run.json")}


def fewrel(split):
    ours = [
        [f"`{name}`", *(f"{accuracy(r, split, *s):.2f}" for s in SETTINGS), r["step"], f"{r['seconds'] / 60:.1f}"]
        for name, r in models().items()
    ]
    theirs = [[f"{name} (published)", *(f"{s:.2f}" for s in row), "", ""] for name, row in PUBLISHED[split].items()]
    return markdown([f"`{split}`", *HEADER, "Steps", "Minutes"], ours + theirs)


def study(name, columns, published=None):
    cells = {variant: " / ".join(f"{score:.2f}" for score in row) for variant, row in (published or {}).items()}
    return table(read_results(RESULTS / name), columns, cells)


def open_set():
    rows = []
    for score in models()["starter"]["results"]["val_wiki"]:
        if score.get("none_rate"):
            rows.append([setting(score), f"{score['accuracy']:.2f}", MNAV[score["k_shot"], score["none_rate"]]])
        elif "macro_f1" in score:
            rows.append([f"{setting(score)}, macro-F1", f"{score['macro_f1']:.2f}", ""])
    return markdown(["Starter on `val_wiki`", "Score", "MNAV (published, on the test set)"], rows)


def conll04():
    found = read(RESULTS / "conll04.json")
    modes = list(found["starter"])
    rows = [
        [name, *(f"{row[mode]['f1']:.1f}" for mode in modes), len(row[modes[0]]["draws"])]
        + [" / ".join(f"{row[mode]['seconds']:.0f}" for mode in modes if "seconds" in row[mode])]
        for name, row in found.items()
    ]
    overall = markdown(["Micro-F1", *modes, "Draws", "Seconds to the first answer"], rows)
    details = [
        {key: row[key] for key in ("precision", "recall")} | row["relations"] for row in found["starter"].values()
    ]
    rows = [[key, *(f"{detail[key]:.1f}" for detail in details)] for key in details[0]]
    return overall + "\n\n" + markdown(["Starter: micro scores, and F1 by relation", *modes], rows)


def int8():
    scores = {
        "bf16": models()["starter"]["results"]["val_wiki"][:4],
        "int8": read(RESULTS / "starter-int8.json")["results"],
    }
    conll = dict(
        zip(scores, (read(RESULTS / "conll04.json")[name] for name in ("starter", "starter-int8")), strict=True)
    )
    rows = [
        [name, *(f"{s['accuracy']:.2f}" for s in found), *(f"{mode['f1']:.1f}" for mode in conll[name].values())]
        for name, found in scores.items()
    ]
    return markdown(["Starter", *(f"`val_wiki` {s}" for s in HEADER), *(f"CoNLL04, {m}" for m in conll["bf16"])], rows)


def speed(part):
    found = {
        name: value for name, value in read(RESULTS / "speed-cpu.json").items() if name in ("MiniLM-L6", "BERT-base")
    }
    columns = [(f"{name}, {each}" if len(part) > 1 else name, found[name][each]) for name in found for each in part]
    rows = [[key, *(f"{c[key]:,.{2 if c[key] < 10 else 0}f}" for _, c in columns)] for key in columns[0][1]]
    return markdown(["", *(title for title, _ in columns)], rows)


def ratios():
    ours, peer = "pipeline, defaults", "sentence-transformers, defaults"
    published, line = "the published code's way", "command line, start-up aside"
    wanted = [
        ("Pipeline defaults / sentence-transformers' defaults", "short", ours, peer, "4"),
        ("int8 / sentence-transformers in bf16", "short", "pipeline, int8", "sentence-transformers, bfloat16", "2"),
        ("bf16 / its matrix-multiply limit", "short", ours, "matrix-multiply limit, defaults", "0.75"),
        ("fp32 / its limit", "short", "pipeline, float32", "matrix-multiply limit, float32", "0.75"),
        ("int8 / its limit", "short", "pipeline, int8", "matrix-multiply limit, int8", "0.75"),
        ("Training step / the published code's way", "training", published, "ours", "15"),
        ("Command line / pipeline", "served", line, "pipeline", "0.9"),
        ("Endpoint / pipeline", "served", "endpoint", "pipeline", "0.9"),
        ("500 relations / 5", "interfaces", "pipeline, 500 relations", "pipeline, 5 relations", "0.9"),
        ("Without bf16: defaults / sentence-transformers' defaults", "without_bf16", ours, peer, "1.2"),
    ]
    found = [read(RESULTS / "speed-cpu.json")[name] for name in ("MiniLM-L6", "BERT-base")]
    rows = [[title, *(f"{f[part][a] / f[part][b]:.2f}" for f in found), goal] for title, part, a, b, goal in wanted]
    return markdown(["Speed ratio", "MiniLM-L6", "BERT-base", "Goal"], rows)


def on(*splits, settings=SETTINGS):
    return [(split, n, k) for split in splits for n, k in settings]


TABLES = {
    "val_wiki": lambda: fewrel("val_wiki"),
    "val_pubmed": lambda: fewrel("val_pubmed"),
    "ingredients": lambda: study("ingredients", on("held_out", "val_semeval", settings=SETTINGS[2:])),
    "papers": lambda: study("papers", on("val_wiki"), AFTER_1000_STEPS),
    "papers_pubmed": lambda: study("papers", on("val_pubmed")),
    "ablations": lambda: study("ablations", on("val_wiki", settings=SETTINGS[::2]), ABLATIONS),
    "open_set": open_set,
    "int8": int8,
    "conll04": conll04,
    "ratios": ratios,
    "peers": lambda: speed(["short", "long"]),
    **{
        part: lambda part=part: speed([part])
        for part in ("interfaces", "served", "training", "evaluation", "without_bf16")
    },
}


def main():
    files = {ROOT / f"model_cards/{name}.md": str(model_card(r)) for name, r in models().items() if " " not in name}
    for page in (ROOT / "docs").glob("*.md"):
        region = r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)"
        files[page] = re.sub(region, lambda m: f"{m[1]}{TABLES[m[2]]()}\n{m[3]}", page.read_text(), flags=re.DOTALL)
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    if stale and "--check" in sys.argv:
        sys.exit(f"out of date; run `make docs`: {', '.join(path.name for path in stale)}")
    for path in stale:
        path.write_text(files[path])


if __name__ == "__main__":
    main()
