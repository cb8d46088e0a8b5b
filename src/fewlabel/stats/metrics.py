"""Scores as fractions. A score that is undefined is None, never 0."""

from collections.abc import Sequence

import numpy as np

from fewlabel.data.labels import UNLABELED

PREDICTION_METRICS = ("accuracy", "balanced_accuracy", "auc", "recall", "precision", "f1")
LOSSES = ("brier", "log_loss")  # of calibrated probabilities; less is better
CLASS_METRICS = ("recall", "precision", "specificity", "f1", "auc")  # of one class against the rest
PSEUDO_LABEL_METRICS = ("coverage", "pseudo_label_accuracy")
ATTENTION_METRICS = ("instance_auc", "instance_average_precision")

Scores = dict[str, float | None]


def headline_metric(kind: str) -> str:
    """Accuracy misleads when a class is rare, so it is never the headline."""
    return "auc" if kind == "bags" else "balanced_accuracy"


def binary_auc(positive: np.ndarray, score: np.ndarray) -> float:
    """Return the chance that a positive outscores a negative, ties counting half. Both must be present."""
    negatives = np.sort(score[~positive])
    below = np.searchsorted(negatives, score[positive], "left") + np.searchsorted(negatives, score[positive], "right")
    return float(below.mean() / (2 * len(negatives)))


def confusion_counts(y: np.ndarray, predicted: np.ndarray, k: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Return how often each true class (rows) was called each class (columns)."""
    return np.bincount(y * k + predicted, weights, minlength=k * k).reshape(k, k)


def prediction_scores(y: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray | None = None) -> Scores:
    """Score predictions, by default the most probable classes: of class 1 if there are two, else as macro averages.

    An average over classes is undefined unless `y` holds them all, and in it a class that is never predicted has
    precision 0. The counts are taken here because scikit-learn's input checks would cost more than a small fold.
    """
    k = probabilities.shape[1]
    confusion = confusion_counts(y, probabilities.argmax(axis=1) if predicted is None else predicted, k)
    hits, actual, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    scores: Scores = dict.fromkeys(PREDICTION_METRICS)
    scores["accuracy"] = float(hits.sum() / len(y))
    if actual.all():
        scores["balanced_accuracy"] = _mean(hits / actual)
        scores["auc"] = _mean([binary_auc(y == c, probabilities[:, c]) for c in (range(k) if k > 2 else [1])])
    if k == 2:
        scores["recall"] = _ratio(hits[1], actual[1])
        scores["precision"] = _ratio(hits[1], called[1])
        scores["f1"] = _ratio(2 * hits[1], actual[1] + called[1])
    elif actual.all():
        scores["recall"] = _mean(hits / actual)
        scores["precision"] = _mean(hits / np.maximum(called, 1))
        scores["f1"] = _mean(2 * hits / (actual + called))
    return scores


def pseudo_label_scores(inferred: np.ndarray, truth: np.ndarray) -> Scores:
    """Score the labels inferred for the unlabelled examples, whose `truth` may itself be UNLABELED."""
    labelled = inferred != UNLABELED
    checkable = labelled & (truth != UNLABELED)
    return {"coverage": _mean(labelled), "pseudo_label_accuracy": _mean(inferred[checkable] == truth[checkable])}


def attention_scores(attention: Sequence[np.ndarray], instance_labels: Sequence[np.ndarray]) -> Scores:
    """Score how attention ranks instances within a bag, averaged over the bags that hold both kinds."""
    from sklearn.metrics import average_precision_score

    mixed = [(y, a) for y, a in zip(instance_labels, attention, strict=True) if 0 < y.sum() < len(y)]
    return {
        "instance_auc": _mean([binary_auc(y, a) for y, a in mixed]),
        "instance_average_precision": _mean([average_precision_score(y, a) for y, a in mixed]),
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _mean(values: Sequence[float] | np.ndarray) -> float | None:
    return float(np.mean(values)) if len(values) else None
