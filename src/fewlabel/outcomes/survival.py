"""Time to an event as the outcome. A label is the time, with a minus sign if it is censored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.wording import counted
from fewlabel.outcomes.base import UNLABELED, Labels
from fewlabel.outcomes.continuous import Continuous, Response, as_written, refuse_too_few, rounded
from fewlabel.outcomes.hazards import RiskSets, brier_scores, concordance_counts, had_event, times_of
from fewlabel.outcomes.metrics import Baseline, Metric, ScoredRows, Scores, Terms, by_batch, equal_shares, ratio_terms

if TYPE_CHECKING:
    from torch import Tensor

C_INDEX = Metric("c_index", "C-index")
INTEGRATED_BRIER = Metric("integrated_brier", "integrated Brier score", higher_is_better=False)
METRICS = {metric.key: metric for metric in (C_INDEX, INTEGRATED_BRIER)}

CENSORED = "+"  # follows a censored time in writing, as in R
N_TIMES = 40
SCORED_SHARE = 0.8  # of those times. Later, too few cases are followed for a Brier score.
LEAST_CENSORED = 10  # for them to be a stratum
LEAST_EVENTS_ALONE = 5  # for a fold to have a C-index of its own
RISK_LEVELS = np.linspace(0, 1, 31)
MAX_SCORE = 20.0
NETWORK_PENALTY = 0.5  # on a network's squared score. Without it, that of a censored case would fall for ever.


@dataclass(frozen=True)
class Survival(Continuous):
    """A score is a log hazard ratio, as in Cox's model.

    A prediction holds that risk, the share of the training cases whose risk is lower, and then the chance to be
    without the event at each of `times`.
    """

    times: tuple[float, ...] = ()  # quantiles of the times of follow-up
    horizon: float = 0.0  # a round time near their median, at which calibration is shown
    is_stratified: bool = True  # by the event. Not so if hardly any case is censored.
    hazards: tuple[float, ...] = ()  # of a fitted learner: the cumulative hazard at `times`, for a score of 0
    risks: tuple[float, ...] = ()  # and the quantiles of its training cases' scores

    kind = "survival"
    calibration = "survival_calibration"
    stratum_noun = "status"
    least_per_stratum = 2
    curve_slope = 0.5
    has_known_noise = True
    secondary = (INTEGRATED_BRIER,)
    all_metrics = tuple(METRICS.values())

    # Labels

    @classmethod
    def read(cls, texts: Sequence[str], source: str, **settings: Any) -> Labels:
        """Read times as `texts` writes them. Data that are read `to_label` may have none yet."""
        y = cls.parsed(list(texts))
        times, n_events = times_of(y[~np.isnan(y)]), int(had_event(y).sum())
        if not settings.get("to_label"):
            refuse_too_few(times, source)
            if not n_events:
                raise InputError(f"No case of {source} had the event. Check ", Setting("dataset.event"), ".")
        if not len(times):
            return Labels(cls(), y, np.arange(len(y)))
        horizon = float(rounded(np.median(times), 2))
        grid = np.unique([*np.quantile(times, np.arange(1, N_TIMES + 1) / N_TIMES), horizon])
        is_stratified = bool(len(times) - n_events >= min(LEAST_CENSORED, n_events))
        return Labels(cls(tuple(grid.tolist()), horizon, is_stratified), y, np.arange(len(y)))

    @classmethod
    def parsed(cls, texts: list[str]) -> np.ndarray:
        """A blank is NaN.

        >>> Survival.parsed(["12", "30+", "0+", ""])
        array([ 12., -30.,  -0.,  nan])
        """
        return np.array([-float(text[:-1]) if text.endswith(CENSORED) else float(text or "nan") for text in texts])

    def texts(self, y: np.ndarray) -> np.ndarray:
        """Return each time, with a plus sign after it if it is censored."""
        marks = np.where(self.known(y) & ~had_event(y), CENSORED, "")
        return np.array([as_written(time) + mark for time, mark in zip(times_of(y), marks, strict=True)], dtype=object)

    def label_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """Return the time, and 1 for an event or 0 for a censored time."""
        return {"time": times_of(y), "event": pd.arrays.IntegerArray(had_event(y).astype(int), mask=~self.known(y))}

    def amounts(self, y: np.ndarray) -> np.ndarray:
        """Return the times."""
        return times_of(y)

    def usual_size(self, y: np.ndarray | None = None) -> float:
        """Return the median time."""
        return self.horizon if y is None else float(np.median(times_of(y)))

    def summary(self, y: np.ndarray) -> str:
        """Count the events and the censored times, and give the longest time."""
        if not (n_known := np.count_nonzero(self.known(y))):
            return "no labels"
        n_events, longest = int(np.count_nonzero(had_event(y))), rounded(np.nanmax(times_of(y)))
        return f"{counted(n_events, 'event')} and {n_known - n_events:,} censored, at times up to {longest}"

    def facts(self, y: np.ndarray) -> dict[str, object]:
        """Describe the times, and count the unlabelled cases."""
        return {"Outcome": "survival", "Labels": self.summary(y), "Unlabelled": np.count_nonzero(~self.known(y))}

    # Strata

    @property
    def stratum_names(self) -> Sequence[str]:
        """Those that are censored, and those that had the event."""
        return ("censored", "event") if self.is_stratified else ("event or censored",)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Return 1 for an event, and 0 for a censored time."""
        return np.where(self.known(y), had_event(y) & self.is_stratified, UNLABELED)

    def needed_in_tests(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        """A fold with no event has no pair of cases to order."""
        return had_event(y), "uncensored"

    # Predictions

    @property
    def n_predicted(self) -> int:
        """The risk, its rank, and the curve."""
        return 2 + len(self.times)

    def network_targets(self, y: np.ndarray) -> np.ndarray:
        """Return each time as its Nelson-Aalen hazard, with its sign, so that each case has its own loss."""
        targets, known = y.copy(), self.known(y)
        targets[known] = np.copysign(RiskSets(y[known]).expected_events(np.zeros(known.sum())), y[known])
        return targets.astype(np.float32)

    def network_loss(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        """Return minus the log likelihood under proportional hazards, with a penalty on the score."""
        scores = outputs[:, 0].to(y.dtype)
        likelihood = scores.where(y > 0, 0) - y.nan_to_num().abs() * scores.clamp(max=MAX_SCORE).exp()
        return (NETWORK_PENALTY * scores.square() / 2 - likelihood).where(~y.isnan(), 0)

    def working_response(self, y: np.ndarray, scores: np.ndarray | None = None) -> Response:
        """Each case counts as a Poisson trial, whose expected number of events follows from Breslow's hazard."""
        scores = np.zeros(len(y)) if scores is None else scores.clip(-MAX_SCORE, MAX_SCORE)
        expected = RiskSets(y).expected_events(scores).clip(1e-3)
        return Response(scores + had_event(y) / expected - 1, expected)

    def with_training_scores(self, y: np.ndarray, scores: np.ndarray) -> Self:
        """Keep Breslow's hazard, and the quantiles of the scores."""
        sets = RiskSets(y)
        hazards = sets.hazard(scores.clip(-MAX_SCORE, MAX_SCORE))[np.searchsorted(sets.times, self.times, "right")]
        return replace(self, hazards=tuple(hazards.tolist()), risks=tuple(np.quantile(scores, RISK_LEVELS).tolist()))

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return each score with its rank and its curve."""
        return np.column_stack([scores, np.interp(scores, self.risks, RISK_LEVELS), self.curves(scores)])

    def curves(self, scores: np.ndarray) -> np.ndarray:
        """Return each score's chance to be without the event at each of `times`."""
        return np.exp(-np.outer(np.exp(scores.clip(-MAX_SCORE, MAX_SCORE)), self.hazards))

    def to_scores(self, predictions: np.ndarray) -> np.ndarray:
        """Return the risks."""
        return predictions[:, 0]

    def decided_columns(self, decided: np.ndarray) -> dict[str, np.ndarray]:
        """Return the risks."""
        return {"risk": decided}

    def risk_groups(self, predictions: np.ndarray) -> np.ndarray:
        """Return 0, 1 or 2, for the third of the training cases among which each risk lies."""
        return np.digitize(predictions[:, 1], [1 / 3, 2 / 3])

    def survival_at(self, predictions: np.ndarray, time: float) -> np.ndarray:
        """Return each case's chance to be without the event at a time, interpolated along its curve."""
        place = np.interp(time, (0, *self.times), np.arange(len(self.times) + 1))
        curves = np.column_stack([np.ones(len(predictions)), predictions[:, 2:]])
        return curves @ (1 - np.abs(np.arange(curves.shape[1]) - place)).clip(0)

    def median_times(self, predictions: np.ndarray) -> np.ndarray:
        """Return the time at which each curve falls to a half, or NaN if it does not within the follow-up."""
        curves, times = np.column_stack([np.ones(len(predictions)), predictions[:, 2:]]), np.r_[0, self.times]
        after, cases = (curves <= 0.5).argmax(axis=1), np.arange(len(curves))
        above, below = curves[cases, after - 1], curves[cases, after]
        with np.errstate(invalid="ignore", divide="ignore"):
            medians = times[after] - (times[after] - times[after - 1]) * (0.5 - below) / (above - below)
        return np.where(after > 0, medians, np.nan)

    # Scores

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """Harrell's C, and Graf's Brier score as a mean over the first 80% of `times`."""
        return METRICS

    @property
    def scored_times(self) -> np.ndarray:
        """The times over which the Brier score is integrated."""
        return np.array(self.times[: max(2, round(SCORED_SHARE * len(self.times)))])

    def headline(self, example_kind: str) -> Metric:
        """The C-index is the field's usual score."""
        return C_INDEX

    def can_score(self, y: np.ndarray) -> bool:
        """Tell whether some case outlasted an event."""
        return bool(had_event(y).any() and y[had_event(y)].min() < times_of(y).max())

    def can_score_alone(self, y: np.ndarray) -> bool:
        """A fold needs a few events."""
        return int(had_event(y).sum()) >= LEAST_EVENTS_ALONE and self.can_score(y)

    def scores(self, y: np.ndarray, predictions: np.ndarray, decided: np.ndarray | None = None) -> Scores:
        """The chance of being censored is estimated from these cases."""
        c_index = float(_concordance_terms(y, predictions[:, 0]).mean()) if self.can_score(y) else None
        return {C_INDEX.key: c_index, INTEGRATED_BRIER.key: float(self.misfit(y, predictions).mean())}

    def terms(self, metric: Metric, rows: ScoredRows) -> Terms:
        """Both members of a pair count it, as in an AUC."""
        in_batch = equal_shares(rows.batches)
        if metric == INTEGRATED_BRIER:
            return Terms.of_mean(by_batch(self.misfit, rows.y, rows.predictions, rows.batches), in_batch)
        values = by_batch(_concordance_terms, rows.y, rows.decided, rows.batches)
        pairs = by_batch(lambda y, risks: concordance_counts(y, risks)[1], rows.y, rows.decided, rows.batches)
        shares = pairs / np.bincount(rows.batches, pairs)[rows.batches]
        return Terms(values, np.zeros(len(values), dtype=int), np.array([2.0]), in_batch, shares, 2, rows.folds)

    def misfit(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return each case's part of the integrated Brier score."""
        times = self.scored_times
        errors = brier_scores(y, predictions[:, 2 : 2 + len(times)], times)
        return np.trapezoid(errors, times) / np.ptp(times)

    def baseline(self, metric: Metric) -> Baseline:
        """Both scores go by the C-index."""
        return Baseline(C_INDEX, 0.5)

    def chance(self, metric: Metric) -> float:
        """Even odds have a Brier score of a quarter."""
        return 0.5 if metric == C_INDEX else 0.25


def _concordance_terms(y: np.ndarray, risks: np.ndarray) -> np.ndarray:
    return ratio_terms(*concordance_counts(y, risks))
