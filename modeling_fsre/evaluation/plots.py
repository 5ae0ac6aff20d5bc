"""The papers' figures. Needs the `plot` extra."""

from statistics import mean

import torch
from matplotlib.figure import Figure

from ..data.episodes import EpisodeSampler
from ..models.records import InputError
from .episodic import EncodedSplit
from .studies import Runs, accuracy


def _figure(panels: int, width: float = 4.6, height: float = 3.8) -> tuple[Figure, list]:
    figure = Figure(figsize=(width * panels, height), dpi=130, layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # matplotlib reads text between dollar signs as a formula.


def tasks(splits: dict[str, EncodedSplit], episodes: int, seed: int) -> Figure:
    """Accuracy against K at N = 5, and against N at K = 1 (KEPN's Figure 5)."""
    figure, (by_k, by_n) = _figure(2)
    for name, split in splits.items():
        shots = range(1, min(11, *(len(relation.examples) for relation in split.relations)))
        ways = range(3, min(12, len(split.relations)) + 1)
        by_k.plot(shots, [split.accuracy(5, k, episodes, seed)["accuracy"] for k in shots], "o-", label=_plain(name))
        by_n.plot(ways, [split.accuracy(n, 1, episodes, seed)["accuracy"] for n in ways], "o-", label=_plain(name))
    by_k.set(xlabel="K, examples for each relation", ylabel="accuracy (%)", title="5-way")
    by_n.set(xlabel="N, relations", title="1-shot")
    by_k.legend(loc="lower right")
    return figure


def embeddings(splits: dict[str, EncodedSplit], seed: int) -> Figure:
    """A t-SNE map of one 5-way 30-shot episode (KEPN's Figure 6)."""
    from sklearn.manifold import TSNE  # Slow to import.

    figure, panels = _figure(len(splits), height=5.2)
    for panel, (name, split) in zip(panels, splits.items(), strict=True):
        shots = min(30, *(len(relation.examples) - 1 for relation in split.relations))
        relations = EpisodeSampler(split.relations, 5, shots, seed=seed)[0].relations
        vectors = split.embedder([pair for relation in relations for pair in relation.examples])[0].cpu().numpy()
        points = TSNE(perplexity=shots, random_state=seed).fit_transform(vectors).reshape(5, shots, 2)
        for relation, own in zip(relations, points, strict=True):
            panel.scatter(*own.T, s=16, label=_plain(relation.name))
        panel.set(title=_plain(name), xticks=[], yticks=[])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(splits), fontsize=8)
    return figure


def confusion(splits: dict[str, EncodedSplit], episodes: int, seed: int) -> Figure:
    """Where each relation's queries go, in 1-shot episodes of all the split's relations."""
    figure, panels = _figure(len(splits), 8.5, 7.5)
    for panel, (name, split) in zip(panels, splits.items(), strict=True):
        size = len(split.relations)
        predicted, true, relations = split.predict(size, 1, episodes, seed)
        cells = relations.gather(1, true) * size + relations.gather(1, predicted)
        shares = 100 * cells.flatten().bincount(minlength=size * size).view(size, size) / episodes
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        for row, column in torch.nonzero(shares >= 2).tolist():
            share = shares[row, column]
            panel.text(column, row, f"{share:.0f}", ha="center", va="center", size=7, color="w" if share > 50 else "k")
        names = [_plain(relation.name[:28]) for relation in split.relations]
        panel.set_xticks(range(size), names, rotation=45, ha="right", size=8)
        panel.set_yticks(range(size), names, size=8)
        panel.set(xlabel="predicted", ylabel="true", title=f"{_plain(name)}: {size}-way 1-shot (%)")
    return figure


def sweep(runs: Runs, split: str) -> Figure:
    """Accuracy against KEPN's alpha and margin, each with the other at the paper's 0.5 (KEPN's Figure 7)."""
    figure, panels = _figure(2)
    for panel, (varied, fixed) in zip(panels, (("alpha", "margin"), ("margin", "alpha")), strict=True):
        for n_way in (5, 10):
            points: dict[float, list[float]] = {}
            for record in (record for seeds in runs.values() for record in seeds.values()):
                config, score = record["recipe"]["config"], accuracy(record, split, n_way, 5)
                if config.get(fixed, 0.5) == 0.5 and score is not None:
                    points.setdefault(config.get(varied, 0.5), []).append(score)
            if not points:
                raise InputError(f"the study has no {n_way}-way 5-shot result on {split}")
            panel.plot(sorted(points), [mean(points[x]) for x in sorted(points)], "o-", label=f"{n_way}-way 5-shot")
        panel.set(xlabel=varied, ylabel="accuracy (%)", title=f"{fixed} = 0.5")
    panels[0].legend()
    return figure
