"""Episode accuracy as an `evaluate` metric. It is defined here, so it needs no download."""

from typing import Any

import datasets
import evaluate
import numpy as np


class EpisodeAccuracy(evaluate.Metric):
    """Takes one list of labels for each episode. Gives the accuracy and half its 95% interval, both in percent."""

    def _info(self) -> evaluate.MetricInfo:
        labels = datasets.Sequence(datasets.Value("int64"))
        return evaluate.MetricInfo(
            description="Accuracy over few-shot episodes.",
            citation="",
            features=datasets.Features({"predictions": labels, "references": labels}),
        )

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        # Queries of one episode share their support, so the episode is the independent unit.
        episodes = 100 * (np.array(list(predictions)) == np.array(list(references))).mean(1)
        spread = episodes.std(ddof=1) if len(episodes) > 1 else 0.0
        return {"accuracy": float(episodes.mean()), "interval": float(1.96 * spread / len(episodes) ** 0.5)}
