import numpy as np
import pytest
from sklearn import metrics

from fewlabel.outcomes.attention import attention_scores
from fewlabel.outcomes.classes import Classes

pseudo_label_scores = Classes(("a", "b")).pseudo_label_scores


def prediction_scores(y, P):
    return Classes(tuple("abcde"[: P.shape[1]])).scores(y, P)


@pytest.mark.parametrize("k", [2, 3, 5])
@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_scikit_learns(k, seed):
    rng = np.random.default_rng(seed)
    y, P = rng.permutation(np.arange(40) % k), rng.integers(1, 5, (40, k)).astype(float)  # with ties
    P /= P.sum(axis=1, keepdims=True)
    called, average = P.argmax(axis=1), "binary" if k == 2 else "macro"
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, called, average=average, zero_division=0)
    expected = {
        "accuracy": metrics.accuracy_score(y, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, called),
        "auc": metrics.roc_auc_score(y, P[:, 1] if k == 2 else P, multi_class="ovr"),
    }
    assert prediction_scores(y, P) == pytest.approx(expected | {"recall": recall, "precision": precision, "f1": f1})


def test_undefined_scores_are_none():
    scores = prediction_scores(np.zeros(3, int), np.tile([0.9, 0.1], (3, 1)))
    assert scores == {"accuracy": 1} | dict.fromkeys(["balanced_accuracy", "auc", "recall", "precision", "f1"])
    assert pseudo_label_scores(np.array([-1, -1]), np.array([0, 1])) == {"coverage": 0, "pseudo_label_accuracy": None}


def test_pseudo_labels_are_checked_only_where_there_is_a_truth():
    scores = pseudo_label_scores(np.array([0, 1, -1, 1]), np.array([0, 0, 1, -1]))
    assert scores == {"coverage": 0.75, "pseudo_label_accuracy": 0.5}


def test_attention_is_scored_in_positive_bags():
    attention = [np.array([0.5, 0.3, 0.2]), np.array([0.9, 0.1])]
    scores = attention_scores(attention, [np.array([False, True, False]), np.array([False, False])])
    assert scores == {"instance_auc": 0.5, "instance_average_precision": 0.5}


def test_an_average_over_classes_needs_them_all():
    scores = prediction_scores(np.array([0, 1]), np.eye(3)[:2])
    assert scores == {"accuracy": 1} | dict.fromkeys(["balanced_accuracy", "auc", "recall", "precision", "f1"])
