"""Tables and significance tests from the result files of a study."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean, median, stdev
from typing import Any

from ..models.records import InputError

Runs = dict[str, dict[int, dict[str, Any]]]  # variant -> seed -> the run's record


def read_results(folder: Path) -> Runs:
    """The records in a study's folder, with the variants in the study's order."""
    records = [json.loads(path.read_text(encoding="utf-8")) for path in sorted(folder.glob("*.json"))]
    if not records:
        raise InputError(f"{folder} holds no result file")
    runs: Runs = {}
    for record in sorted(records, key=lambda record: record["study"]["order"]):
        runs.setdefault(record["study"]["variant"], {})[record["recipe"]["seed"]] = record
    return runs


def accuracy(record: dict[str, Any], split: str, n_way: int, k_shot: int) -> float | None:
    """The closed-set accuracy on a split, or on "held_out" at the end of training."""
    scores = record["validation"].get(str(record["step"])) if split == "held_out" else record["results"].get(split)
    wanted = (n_way, k_shot, 0)
    return next((s["accuracy"] for s in scores or () if (s["n_way"], s["k_shot"], s.get("none_rate")) == wanted), None)


def paired_t_test(first: Sequence[float], second: Sequence[float]) -> float:
    """The two-tailed p-value that KEPN reports, for scores paired by seed."""
    from scipy.stats import ttest_rel  # An optional extra.

    return float(ttest_rel(first, second).pvalue)


def table(runs: Runs, columns: Sequence[tuple[str, int, int]], published: Mapping[str, str] | None = None) -> str:
    """Markdown: for each (split, N, K) the mean over seeds, its deviation, and p against the variant's baseline.

    `published` fills one more column, by variant.
    """
    beside = {"Published": published} if published else {}
    lines = []
    for variant, seeds in runs.items():
        baseline = runs.get(next(iter(seeds.values()))["study"].get("against"), {})
        cells = [_cell(_by_seed(seeds, column), _by_seed(baseline, column)) for column in columns]
        cells += [scores.get(variant, "") for scores in beside.values()]
        lines.append([variant, *cells, str(len(seeds)), f"{median(r['seconds'] for r in seeds.values()) / 60:.1f}"])
    header = ["Variant", *(f"`{split}` {n}w{k}s" for split, n, k in columns), *beside, "Seeds", "Minutes"]
    return markdown(header, lines)


def markdown(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def _by_seed(seeds: dict[int, dict[str, Any]], column: tuple[str, int, int]) -> dict[int, float]:
    return {seed: score for seed, record in seeds.items() if (score := accuracy(record, *column)) is not None}


def _cell(scores: dict[int, float], baseline: dict[int, float]) -> str:
    if not scores:
        return ""
    cell = f"{mean(scores.values()):.2f}" + (f" ± {stdev(scores.values()):.2f}" if len(scores) > 1 else "")
    paired = sorted(scores.keys() & baseline.keys())
    if len(paired) > 1:
        cell += f" (p = {paired_t_test([scores[s] for s in paired], [baseline[s] for s in paired]):.3f})"
    return cell
