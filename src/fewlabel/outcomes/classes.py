"""Classes as the outcome. A label is the position of its class, and a prediction has each class's probability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fewlabel.core.messages import Settings
from fewlabel.outcomes.base import UNLABELED, Labels, Narrowed, Outcome
from fewlabel.outcomes.class_labels import code_labels
from fewlabel.outcomes.grades import KAPPA, grades_of, kappa_terms
from fewlabel.outcomes.metrics import (
    Baseline,
    Metric,
    ScoredRows,
    Scores,
    Terms,
    binary_auc,
    by_batch,
    equal_shares,
    mean_or_none,
    ratio_terms,
)

if TYPE_CHECKING:
    from torch import Tensor

ACCURACY = Metric("accuracy", "accuracy")
BALANCED_ACCURACY = Metric("balanced_accuracy", "balanced accuracy")
AUC = Metric("auc", "AUC")
RECALL = Metric("recall", "recall")
PRECISION = Metric("precision", "precision")
F1 = Metric("f1", "F1")
SPECIFICITY = Metric("specificity", "specificity")
BRIER = Metric("brier", "Brier score", higher_is_better=False)
LOG_LOSS = Metric("log_loss", "log loss", high=np.inf, higher_is_better=False)

METRICS = {metric.key: metric for metric in (ACCURACY, BALANCED_ACCURACY, AUC, RECALL, PRECISION, F1)}
MAX_NAMED = 6  # classes, in the line that describes the data
AUC_SLOPE = 1.25  # of its learning curve over that of balanced accuracy, as for normal classes at an AUC of 0.8


@dataclass(frozen=True)
class Classes(Outcome):
    """Each case is of one of these classes. Of two, the positive one is second.

    With two classes, recall, precision and F1 are the positive one's. With more, they and the AUC are macro averages.
    """

    names: tuple[str, ...]

    kind = "classes"
    calibration = "decider"
    stratum_noun = "class"
    least_per_stratum = 2
    secondary = (ACCURACY, AUC, RECALL)
    all_metrics = (*METRICS.values(), KAPPA, SPECIFICITY, BRIER, LOG_LOSS)

    # Labels

    @classmethod
    def read(cls, texts: Sequence[str], source: str, **settings: Any) -> Labels:
        """Find the classes. `settings` are the readers' `positive`, `classes` and `to_label`."""
        names, y, keep, notes = code_labels(texts, source, **settings)
        return Labels(cls(names), y, keep, notes)

    def texts(self, y: np.ndarray) -> np.ndarray:
        """Return the name of each case's class, or a blank."""
        return np.array([*self.names, ""])[y]  # UNLABELED indexes the last

    def known(self, y: np.ndarray) -> np.ndarray:
        """Mark the cases whose code is not UNLABELED."""
        return y != UNLABELED

    def hide(self, y: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Return a copy with UNLABELED for the marked cases."""
        without = y.copy()
        without[hidden] = UNLABELED
        return without

    def summary(self, y: np.ndarray) -> str:
        """Name each class with its number of labels."""
        sizes = self.stratum_sizes(y)
        if len(sizes) > MAX_NAMED:
            each = f"{sizes.min():,} to {sizes.max():,}" if np.ptp(sizes) else f"{sizes[0]:,}"
            return f"{len(sizes)} classes, with {each} labels each"
        counts = [f'{size:,} labelled "{name}"' for name, size in zip(self.names, sizes, strict=True)]
        if len(counts) == 2:
            counts[1] += " (positive)"
        return ", ".join(counts) or "no labels"

    def facts(self, y: np.ndarray) -> dict[str, object]:
        """Count each class and the unlabelled cases, and name the positive class."""
        counts = {f'Labelled "{name}"': count for name, count in zip(self.names, self.stratum_sizes(y), strict=True)}
        positive = self.names[1] if len(self.names) == 2 else "none: scores are macro averages"
        return {**counts, "Unlabelled": np.count_nonzero(y == UNLABELED), "Positive class": positive}

    # Strata

    @property
    def stratum_names(self) -> Sequence[str]:
        """Each class is a stratum."""
        return self.names

    def strata(self, y: np.ndarray) -> np.ndarray:
        """A case's stratum is its class."""
        return y

    def narrowed(self, y: np.ndarray, kept: np.ndarray) -> Narrowed | None:
        """Return the task of the marked classes, if there are two or more. The others' cases become unlabelled."""
        if kept.sum() < 2:
            return None
        names = tuple(name for name, is_kept in zip(self.names, kept, strict=True) if is_kept)
        new_codes = np.append(np.where(kept, np.cumsum(kept) - 1, UNLABELED), UNLABELED)  # UNLABELED indexes the last
        return Narrowed(type(self)(names), new_codes[y], Settings({"dataset.classes": names}))

    # Predictions

    @property
    def n_outputs(self) -> int:
        """One probability for each class."""
        return len(self.names)

    def network_targets(self, y: np.ndarray) -> np.ndarray:
        """PyTorch indexes with no other type."""
        return y.astype(np.int64)

    def network_loss(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        """Return the cross-entropy of each case's logits."""
        from torch.nn.functional import cross_entropy

        return cross_entropy(outputs, y, ignore_index=UNLABELED, reduction="none")

    def from_network(self, outputs: "Tensor") -> "Tensor":
        """Turn logits into probabilities."""
        return outputs.softmax(dim=-1)

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """Return the most probable classes."""
        return predictions.argmax(axis=1)

    def columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        """Return a column `p_<class>` for each class."""
        return {f"p_{name}": column for name, column in zip(self.names, predictions.T, strict=True)}

    # Scores

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        """Classes whose names put them in an order also get a weighted kappa."""
        return METRICS if grades_of(self.names) is None else METRICS | {KAPPA.key: KAPPA}

    @property
    def losses(self) -> Mapping[str, Metric]:
        """The Brier score, whose range is twice as wide with more than two classes, and the log loss."""
        return {BRIER.key: BRIER if len(self.names) == 2 else replace(BRIER, high=2.0), LOG_LOSS.key: LOG_LOSS}

    def headline(self, example_kind: str) -> Metric:
        """Accuracy misleads when a class is rare, so it is never the headline."""
        return AUC if example_kind == "bags" else BALANCED_ACCURACY

    def can_score(self, y: np.ndarray) -> bool:
        """Tell whether every class has a label."""
        return bool(self.stratum_sizes(y).all())

    def scores(self, y: np.ndarray, predictions: np.ndarray, decided: np.ndarray | None = None) -> Scores:
        """An average over the classes is undefined unless `y` holds them all.

        In it, a class that is never predicted has precision 0. The counts are taken here because scikit-learn's checks
        of its input would cost more than a small fold.
        """
        decided = self.decide(predictions) if decided is None else decided
        confusion = self.confusion(y, decided)
        hits = confusion.diagonal()
        actual, called = confusion.sum(axis=1), confusion.sum(axis=0)
        scores: Scores = dict.fromkeys(self.metrics)
        scores["accuracy"] = float(hits.sum() / len(y))
        if actual.all():
            scores["balanced_accuracy"] = mean_or_none(hits / actual)
            scores["auc"] = mean_or_none([binary_auc(y == code, predictions[:, code]) for code in self._scored_codes])
        if len(self.names) == 2:
            scores["recall"] = _ratio(hits[1], actual[1])
            scores["precision"] = _ratio(hits[1], called[1])
            scores["f1"] = _ratio(2 * hits[1], actual[1] + called[1])
        elif actual.all():
            scores["recall"] = mean_or_none(hits / actual)
            scores["precision"] = mean_or_none(hits / np.maximum(called, 1))
            scores["f1"] = mean_or_none(2 * hits / (actual + called))
        if KAPPA.key in scores and actual.all():
            scores[KAPPA.key] = mean_or_none(self._kappa_terms(y, decided))
        return scores

    def confusion(self, y: np.ndarray, decided: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return how often each true class (rows) was called each class (columns)."""
        n_classes = len(self.names)
        return np.bincount(y * n_classes + decided, weights, minlength=n_classes**2).reshape(n_classes, n_classes)

    def pseudo_label_scores(self, inferred: np.ndarray, truth: np.ndarray) -> Scores:
        """Return the share of the cases that got a label, and the share of those that are right."""
        checkable = self.known(inferred) & self.known(truth)
        return {
            "coverage": mean_or_none(self.known(inferred)),
            "pseudo_label_accuracy": mean_or_none(inferred[checkable] == truth[checkable]),
        }

    def terms(self, metric: Metric, rows: ScoredRows) -> Terms:
        """Return hits for accuracy and recall, DeLong's components for the AUC, and the delta method's for ratios."""
        n_classes, hits = len(self.names), (rows.decided == rows.y).astype(float)
        in_batch = equal_shares(rows.batches)
        if metric == ACCURACY:
            return Terms.of_mean(hits, in_batch)
        if metric == KAPPA:
            return Terms.of_mean(by_batch(self._kappa_terms, rows.y, rows.decided, rows.batches), in_batch)
        if metric in (PRECISION, F1):
            return _ratio_terms(metric, rows, self._scored_codes, in_batch)
        in_class = equal_shares(rows.batches * n_classes + rows.y)
        if metric == AUC:
            terms = Terms.stratified(self._macro_placements(rows), rows.y, np.ones(n_classes), in_class, counted=2)
            return replace(terms, paired_within=rows.folds)
        weights = np.array([0.0, 1.0]) if metric == RECALL and n_classes == 2 else np.full(n_classes, 1 / n_classes)
        return Terms.stratified(hits, rows.y, weights, in_class)

    def terms_of_class(self, metric: Metric, code: int, rows: ScoredRows, row_weights: np.ndarray) -> Terms | None:
        """Return the terms of one class against the rest, with all rows counted together, or None if it is undefined.

        The AUC is the mean of each batch's.
        """
        actual, called = rows.y == code, rows.decided == code
        if metric in (PRECISION, F1):
            is_defined = called.any() or (metric == F1 and actual.any())
            return _ratio_terms(metric, rows, [code], row_weights) if is_defined else None
        of_others, of_class = {RECALL: (0, 1), SPECIFICITY: (1, 0), AUC: (1, 1)}[metric]
        if (of_others and actual.all()) or (of_class and not actual.any()):
            return None
        values = _placements(actual, rows.predictions[:, code], rows.batches) if metric == AUC else actual == called
        weights = np.array([of_others, of_class], dtype=float)
        return Terms.stratified(values.astype(float), actual.astype(int), weights, row_weights, of_others + of_class)

    def misfit(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return the log loss, in which one sure mistake cannot outweigh all other cases."""
        return -np.log(predictions[np.arange(len(y)), y].clip(1e-6))

    def case_losses(self, metric: Metric, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return each case's squared error, or minus the logarithm of its label's probability."""
        truth = np.eye(len(self.names))[y]
        if metric == LOG_LOSS:
            return -np.log((predictions * truth).sum(axis=1).clip(1e-15))
        squares = np.square(predictions - truth).sum(axis=1)
        return squares / 2 if len(self.names) == 2 else squares  # by custom, that of the positive class alone

    def baseline(self, metric: Metric) -> Baseline:
        """Scores of probabilities go by the AUC, and scores of predicted classes by the balanced accuracy."""
        if metric == AUC or metric.key in self.losses:  # all of which score probabilities
            return Baseline(AUC, 0.5, AUC_SLOPE)
        return Baseline(BALANCED_ACCURACY, 1 / len(self.names))

    @property
    def _scored_codes(self) -> Sequence[int]:
        return [1] if len(self.names) == 2 else range(len(self.names))

    def _kappa_terms(self, y: np.ndarray, decided: np.ndarray) -> np.ndarray:
        grades = np.array(grades_of(self.names))
        return kappa_terms(grades[y], grades[decided])

    def _macro_placements(self, rows: ScoredRows) -> np.ndarray:
        """Return the components of the macro AUC. A class's negative side is made of the others, each by its size."""
        shares, total = np.bincount(rows.y) / len(rows.y), np.zeros(len(rows.y))
        for code in self._scored_codes:
            placements = _placements(rows.y == code, rows.predictions[:, code], rows.batches)
            total += placements * np.where(rows.y == code, 1, shares[rows.y] / (1 - shares[code]))
        return total / len(self._scored_codes)

    # Storage

    def stored(self) -> dict[str, Any]:
        """Return the classes' names."""
        return {"classes": list(self.names)}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        """Take the classes' names out of the fields."""
        return cls(tuple(fields.pop("classes")))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _ratio_terms(metric: Metric, rows: ScoredRows, codes: Sequence[int], row_weights: np.ndarray) -> Terms:
    """Precision and F1 are ratios of two counts for each class. Return their terms by the delta method."""
    values, shares = np.zeros(len(rows.y)), np.zeros(len(rows.y))
    for code in codes:
        actual, called = (rows.y == code).astype(float), (rows.decided == code).astype(float)
        numerator = actual * called
        denominator = called if metric == PRECISION else (actual + called) / 2
        if denominator.any():
            values += ratio_terms(numerator, denominator)
            shares += denominator / denominator.sum()
    return replace(Terms.of_mean(values / len(codes), row_weights), shares=shares)


def _placements(positive: np.ndarray, scores: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Return DeLong's components: the share of its batch's other side that each row is ordered rightly against."""
    score = pd.Series(scores)
    own_side, other_side = 2 * batches + positive, 2 * batches + ~positive
    others_below = (score.groupby(batches).rank() - score.groupby(own_side).rank()).to_numpy()
    n_others = np.bincount(own_side, minlength=other_side.max() + 1)[other_side]
    share_below = others_below / n_others.clip(1)
    return np.where(positive, share_below, 1 - share_below)
