"""Whether two cells on the same folds differ.

Two sources of noise are measured, and a difference must stand out from both: which labels were drawn, which varies
between folds, and which examples were collected, which no number of repeats averages away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from fewlabel.stats.records import FoldRecord, joined_predictions, some_fold_lacks_a_class

LEVEL = 0.05
POWER = 0.8
COMPARED_METRICS = ("balanced_accuracy", "accuracy", "auc", "recall")


@dataclass(frozen=True)
class Comparison:
    gain: float
    errors: tuple[tuple[float, float], ...]  # the standard error and degrees of freedom of each test
    pooled: bool  # some test fold lacked a class, so each repeat's predictions were scored together

    @property
    def p_value(self) -> float:
        if not self.gain:
            return 1.0
        return max(2 * stats.t.sf(abs(self.gain) / error, df) if error else 0.0 for error, df in self.errors)

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return max(error * stats.t.isf(LEVEL / 2, df) for error, df in self.errors)

    def detectable(self, n_comparisons: int = 1) -> float:
        """Return the true gain that would be found 80% of the time, as the first of so many under Holm's rule."""
        level = LEVEL / 2 / n_comparisons
        return max(error * (stats.t.isf(level, df) + stats.t.ppf(POWER, df)) for error, df in self.errors)


class Paired:
    """The records of two cells for the same whole repeats, in the same order."""

    def __init__(self, first: Sequence[FoldRecord], second: Sequence[FoldRecord], folds: int) -> None:
        self.first, self.second, self.folds = first, second, folds
        self.y, self.P = joined_predictions(first)
        _, self.Q = joined_predictions(second)
        self.example = pd.factorize(np.concatenate([record.ids for record in first]))[0]
        self.group = pd.factorize(np.concatenate([record.groups for record in first]))[0]
        self.n_classes = self.P.shape[1]
        self.pooled = some_fold_lacks_a_class(first)
        units = [record.repeat if self.pooled else number for number, record in enumerate(first)]
        self.unit = np.repeat(units, [len(record.y_true) for record in first])  # the rows that are scored together
        self.placements = self._placements(self.P), self._placements(self.Q)

    def compare(self, metric: str) -> Comparison:
        gain, example_error = self._over_examples(metric)
        if self.pooled:
            return Comparison(gain if abs(gain) > 1e-12 else 0.0, (example_error,), pooled=True)
        gains = np.array([a.scores[metric] - b.scores[metric] for a, b in zip(self.first, self.second, strict=True)])  # type: ignore[operator]
        # Nadeau and Bengio: folds share training data, so their variance does not shrink as 1 / n.
        fold_error = np.sqrt(gains.var(ddof=1) * (1 / len(gains) + 1 / (self.folds - 1)))
        gain = float(gains.mean()) if abs(gains.mean()) > 1e-12 else 0.0
        return Comparison(gain, ((float(fold_error), len(gains) - 1), example_error), pooled=False)

    def _over_examples(self, metric: str) -> tuple[float, tuple[float, float]]:
        """Return the gain, with the standard error and degrees of freedom of a test over examples or their groups."""
        values, strata, weights = self._contributions(metric)
        counts = np.bincount(self.example)
        values = np.bincount(self.example, values) / counts  # an example counts once, however many repeats scored it
        _, first_row = np.unique(self.example, return_index=True)
        strata, groups = strata[first_row], self.group[first_row]
        influence, gain, df_terms = np.zeros(len(values)), 0.0, []
        for stratum in np.flatnonzero(weights):
            inside = strata == stratum
            n_groups, mean = len(np.unique(groups[inside])), values[inside].mean()
            gain += weights[stratum] * mean
            scale = weights[stratum] / inside.sum() * np.sqrt(n_groups / max(n_groups - 1, 1))
            influence[inside] = scale * (values[inside] - mean)
            df_terms.append((np.square(np.bincount(groups[inside], influence[inside])).sum(), max(n_groups - 1, 1)))
        variance = np.square(np.bincount(groups, influence)).sum()
        parts, dfs = np.array(df_terms).T
        df = parts.sum() ** 2 / (parts**2 / dfs).sum() if parts.any() else dfs.min()  # Welch and Satterthwaite
        if gain and not variance:  # every example moved alike, so fall back on the resolution of one example
            variance = (weights / np.maximum(np.bincount(strata, minlength=len(weights)), 1)).max() ** 2
        return float(gain / self._overcount(metric)), (
            float(np.sqrt(variance * self._inflation(len(values)))),
            float(df),
        )

    def _inflation(self, n_examples: int) -> float:
        """Allow for each test example also training the models that score the others.

        At chance, with every label used, that doubles the variance and fattens the tails: simulations keep their
        level at a factor of 3. It matters less the better the weaker learner is, and the fewer labels are used.
        """
        used = np.mean([record.n_labelled for record in self.first]) / (n_examples * (1 - 1 / self.folds))
        auc = min((np.bincount(self.y, side) / np.bincount(self.y)).sum() / 2 for side in self.placements)
        return float(1 + 2 * min(1.0, used) * min(1.0, 2 - 2 * auc))

    def _contributions(self, metric: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's part in the gain and its stratum, and the weight of each stratum's mean."""
        k = self.n_classes
        if metric == "auc":
            return np.subtract(*self.placements), self.y, np.ones(k)
        hits = (self.P.argmax(axis=1) == self.y).astype(float) - (self.Q.argmax(axis=1) == self.y)
        if metric == "accuracy":
            return hits, np.zeros_like(self.y), np.ones(1)
        return hits, self.y, np.array([0.0, 1.0]) if metric == "recall" and k == 2 else np.full(k, 1 / k)

    @staticmethod
    def _overcount(metric: str) -> int:
        return 2 if metric == "auc" else 1  # a pair's order is credited to both of its members

    def _placements(self, probabilities: np.ndarray) -> np.ndarray:
        """Return DeLong's components: the share of the other side that each row is ordered rightly against."""
        scored = [1] if self.n_classes == 2 else range(self.n_classes)
        shares = np.bincount(self.y) / len(self.y)
        total = np.zeros(len(self.y))
        for code in scored:
            positive = self.y == code
            score, side = pd.Series(probabilities[:, code]), 2 * self.unit + positive
            others_below = (score.groupby(self.unit).rank() - score.groupby(side).rank()).to_numpy()
            placement = others_below / np.bincount(side)[side ^ 1]
            total += np.where(positive, placement, (1 - placement) * shares[self.y] / (1 - shares[code]))
        return total / len(scored)
