"""Scoring attention against the instances' own labels, where a dataset has them."""

from collections.abc import Sequence

import numpy as np

from fewlabel.outcomes.metrics import Metric, Scores, binary_auc, mean_or_none

ATTENTION_METRICS = {
    "instance_auc": Metric("instance_auc", "instance AUC"),
    "instance_average_precision": Metric("instance_average_precision", "instance average precision"),
}


def attention_scores(attention: Sequence[np.ndarray], instance_labels: Sequence[np.ndarray]) -> Scores:
    """Score how attention ranks instances within a bag, averaged over the bags that hold both kinds."""
    from sklearn.metrics import average_precision_score

    mixed = [(y, weights) for y, weights in zip(instance_labels, attention, strict=True) if 0 < y.sum() < len(y)]
    return {
        "instance_auc": mean_or_none([binary_auc(y, weights) for y, weights in mixed]),
        "instance_average_precision": mean_or_none([average_precision_score(y, weights) for y, weights in mixed]),
    }
