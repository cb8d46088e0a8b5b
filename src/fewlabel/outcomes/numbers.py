"""A number as the outcome. A label is that number, and so is a prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fewlabel.outcomes.base import UNLABELED, Labels
from fewlabel.outcomes.continuous import Continuous, Response, as_written, refuse_too_few, rounded
from fewlabel.outcomes.metrics import Baseline, Metric, ScoredRows, Scores, Terms, by_batch, equal_shares, ratio_terms

if TYPE_CHECKING:
    from torch import Tensor

R2 = Metric("r2", "R²", low=-np.inf)
MAE = Metric("mae", "mean absolute error", high=np.inf, higher_is_better=False, has_unit=True)
RMSE = Metric("rmse", "root mean squared error", high=np.inf, higher_is_better=False, has_unit=True)
SPEARMAN = Metric("spearman", "Spearman's correlation", low=-1.0)
METRICS = {metric.key: metric for metric in (R2, MAE, RMSE, SPEARMAN)}

MAX_STRATA, LEAST_IN_STRATUM = 5, 5
LEAST_ALONE = 30  # cases, for a fold's own R² not to be much too low on average


@dataclass(frozen=True)
class Numbers(Continuous):
    """Each case has a measurement. The strata are its quantiles."""

    cuts: tuple[float, ...] = ()  # the greatest value of each stratum but the last
    centre: float = 0.0  # the labels' mean and standard deviation
    spread: float = 1.0

    kind = "number"
    calibration = "number_calibration"
    stratum_noun = "range"
    least_per_stratum = 0
    has_known_noise = False
    secondary = (MAE, SPEARMAN)
    all_metrics = tuple(METRICS.values())

    # Labels

    @classmethod
    def read(cls, texts: Sequence[str], source: str, **settings: Any) -> Labels:
        """Read numbers as `texts` writes them. Data that are read `to_label` may have none yet."""
        y = cls.parsed(list(texts))
        if not settings.get("to_label"):
            refuse_too_few(y, source)
        return Labels(cls(_cuts(y[~np.isnan(y)])).fitted_to(y), y, np.arange(len(y)))

    @classmethod
    def parsed(cls, texts: list[str]) -> np.ndarray:
        """A blank is NaN."""
        return np.array([float(text or "nan") for text in texts])

    def texts(self, y: np.ndarray) -> np.ndarray:
        """Return each number in full, or a blank."""
        return np.array(list(map(as_written, y)), dtype=object)

    def label_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """Return the numbers as they are."""
        return {"label": y}

    def amounts(self, y: np.ndarray) -> np.ndarray:
        """Return the labels."""
        return y

    def usual_size(self, y: np.ndarray | None = None) -> float:
        """Return the root mean square."""
        return float(np.hypot(self.centre, self.spread) if y is None else np.sqrt(np.square(y).mean()))

    def summary(self, y: np.ndarray) -> str:
        """Give the number of labels, their range and their median."""
        if not (n_known := np.count_nonzero(self.known(y))):
            return "no labels"
        low, median, high = map(rounded, np.nanquantile(y, [0, 0.5, 1]))
        return f"{n_known} numbers from {low} to {high}, median {median}"

    def facts(self, y: np.ndarray) -> dict[str, object]:
        """Describe the numbers, and count the unlabelled cases."""
        return {"Outcome": "a number", "Labels": self.summary(y), "Unlabelled": np.count_nonzero(~self.known(y))}

    # Strata

    @property
    def stratum_names(self) -> Sequence[str]:
        """Name each range by its ends."""
        if not (ends := list(map(rounded, self.cuts))):
            return ("any value",)
        return f"up to {ends[0]}", *(f"{low} to {high}" for low, high in pairwise(ends)), f"over {ends[-1]}"

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Return the range in which each label lies."""
        return np.where(self.known(y), np.searchsorted(self.cuts, y), UNLABELED)

    # Predictions

    def fitted_to(self, y: np.ndarray) -> Self:
        """Take the mean and the standard deviation of these labels."""
        known = y[self.known(y)]
        return replace(self, centre=float(known.mean()), spread=float(known.std()) or 1.0) if len(known) else self

    def network_targets(self, y: np.ndarray) -> np.ndarray:
        """Return the standardised labels."""
        return self.working_response(y).values.astype(np.float32)

    def network_loss(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        """Return half of the squared error."""
        return ((outputs[:, 0] - y.nan_to_num()).square() / 2).where(~y.isnan(), 0)

    def working_response(self, y: np.ndarray, scores: np.ndarray | None = None) -> Response:
        """Return the standardised labels, which one step fits from any start."""
        return Response((y - self.centre) / self.spread, np.ones(len(y)))

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the scores in the labels' unit."""
        return (self.centre + self.spread * scores)[:, None]

    def to_scores(self, predictions: np.ndarray) -> np.ndarray:
        """Return the standardised predictions."""
        return (predictions[:, 0] - self.centre) / self.spread

    def decided_columns(self, decided: np.ndarray) -> dict[str, np.ndarray]:
        """Return the predicted numbers."""
        return {"prediction": decided}

    # Scores

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """R², the two errors and Spearman's correlation."""
        return METRICS

    def headline(self, example_kind: str) -> Metric:
        """R² has no unit, and is 0 for always predicting the mean."""
        return R2

    def can_score(self, y: np.ndarray) -> bool:
        """Tell whether the labels differ."""
        return len(y) > 1 and bool(np.ptp(y))

    def can_score_alone(self, y: np.ndarray) -> bool:
        """R² divides by the variance of the tested labels, which a few do not tell."""
        return len(y) >= LEAST_ALONE and self.can_score(y)

    def scores(self, y: np.ndarray, predictions: np.ndarray, decided: np.ndarray | None = None) -> Scores:
        """Each score is the mean of its terms. A prediction that is always the same has a correlation of 0."""
        defined = METRICS.values() if self.can_score(y) else (MAE, RMSE)
        return dict.fromkeys(METRICS) | {one.key: float(_TERMS[one](y, predictions[:, 0]).mean()) for one in defined}

    def terms(self, metric: Metric, rows: ScoredRows) -> Terms:
        """Return each row's part of its batch's score, by the delta method."""
        return Terms.of_mean(by_batch(_TERMS[metric], rows.y, rows.decided, rows.batches), equal_shares(rows.batches))

    def misfit(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return the squared errors."""
        return np.square(predictions[:, 0] - y)

    def baseline(self, metric: Metric) -> Baseline:
        """Every score goes by R²."""
        return Baseline(R2, 0.0)

    def chance(self, metric: Metric) -> float:
        """Guessing the mean of normal labels has these errors."""
        return {RMSE: self.spread, MAE: self.spread * np.sqrt(2 / np.pi)}.get(metric, 0.0)


def _cuts(values: np.ndarray) -> tuple[float, ...]:
    """Return quantiles of the labels, without any that would leave a stratum too few, as where many are equal."""
    n_strata, cuts = min(MAX_STRATA, len(values) // (2 * LEAST_IN_STRATUM)), [-np.inf]
    for level in range(1, n_strata):
        cut = float(np.quantile(values, level / n_strata, method="lower"))
        if min(np.sum((values > cuts[-1]) & (values <= cut)), np.sum(values > cut)) >= LEAST_IN_STRATUM:
            cuts.append(cut)
    return tuple(cuts[1:])


def _r2_terms(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return 1 - ratio_terms(np.square(predicted - y), np.square(y - y.mean()))


def _rmse_terms(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    squares = np.square(predicted - y)
    return (squares + squares.mean()) / (2 * np.sqrt(squares.mean())) if squares.any() else squares


def _spearman_terms(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    if not np.ptp(predicted):
        return np.zeros(len(y))
    ranks = pd.DataFrame({"y": y, "predicted": predicted}).rank().to_numpy()
    first, second = ((ranks - ranks.mean(axis=0)) / ranks.std(axis=0)).T
    return first * second - np.mean(first * second) * (first**2 + second**2 - 2) / 2


_TERMS = {R2: _r2_terms, MAE: lambda y, predicted: np.abs(predicted - y), RMSE: _rmse_terms, SPEARMAN: _spearman_terms}
