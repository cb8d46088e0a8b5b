"""How good one cell is: its scores, with 95% intervals for what its fitted model scores on new subjects."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.outcomes.metrics import Metric, Terms
from fewlabel.records.held_out import HeldOut
from fewlabel.records.schema import COLUMNS_ALONE, CellResult
from fewlabel.stats.intervals import Estimate, loss_interval, score_interval
from fewlabel.stats.learning_curve import gain, rise_to_all_labels, skill
from fewlabel.stats.noise import model_variance

RARE_ERRORS = (
    3.0  # times the skill: what one subject adds to the relative SD of a squared error, on the suite's numbers
)
CASE_COLUMNS = ("id", "group", "label", "prediction")


class Assessment:
    """What can be said of a cell's held-out predictions, whatever its outcome. Each thing is computed when needed.

    A metric is named by its key. `findings.assess` makes the subclass that adds what is particular to the outcome.
    """

    def __init__(self, result: CellResult) -> None:
        self.result, self.cell, self.outcome = result, result.cell, result.cell.outcome
        self.held_out = HeldOut(result)
        self._reuse_of: dict[Metric, float] = {}

    @cached_property
    def is_scorable(self) -> bool:
        """Whether the tested cases, all together, define every metric."""
        return self.outcome.can_score(self.held_out.y)

    @property
    def headline(self) -> str:
        """The headline metric, or where the tested cases leave that undefined the first that they define."""
        return self.cell.headline.key if self.is_scorable else next(filter(self._scores, self.outcome.metrics))

    @property
    def chance(self) -> float | None:
        """What guessing scores by the headline metric, if that is known."""
        return self.outcome.baseline(self.cell.headline).chance if self.is_scorable else None

    @property
    def n_cases(self) -> int:
        """The cases that were tested."""
        return len(self.held_out.first_rows)

    @property
    def n_trained(self) -> float:
        """The labels that a fold trained on."""
        return self.held_out.n_trained

    @property
    def n_labels(self) -> int:
        """The labels that a model of this cell would be fitted on."""
        return self.cell.labels or self.cell.n_labels or round(self.n_trained)

    @cached_property
    def calibrated(self) -> np.ndarray:
        """Each row's prediction as a fitted model would give it."""
        return self.held_out.predictions

    def metric(self, key: str) -> Metric:
        """Return the metric that has this key, with its name, direction and range."""
        return {**self.outcome.metrics, **self.outcome.losses}[key]

    def mean(self, key: str) -> float:
        """Return a metric's mean over the folds that define it, or NaN."""
        scores = self._scores(key)
        return float(np.mean(scores)) if scores else np.nan

    def expected(self, key: str, optimism: float = 0.0) -> Estimate:
        """Return what the model that `fit` trains will score on new subjects, less the `optimism` of a choice.

        That is one more model, which differs from the folds' as they do from each other, and may have more labels.
        """
        metric = self.metric(key)
        baseline, chance = self.outcome.baseline(metric), self.outcome.chance(metric)
        measured = np.array(self._of_folds(metric, is_new_model=True, optimism=optimism))
        rises = rise_to_all_labels(baseline, self.n_trained, self.n_labels, self._n_strata)
        usual, least, most = self.outcome.curve_slope * rises
        value, *ends = measured + gain(measured, metric, chance, usual)
        gains = gain(measured[0], metric, chance, np.array([usual, least, most]))
        below, above = np.hypot(ends - value, np.sort(gains[1:]) - gains[0])
        return Estimate(*metric.clip([value, value - below, value + above]).tolist())

    def estimate(self, key: str) -> Estimate:
        """Return a metric's mean over the folds, with the interval of the model that `fit` trains."""
        mean, (_, low, high) = self.mean(key), self.expected(key)
        return Estimate(mean, min(low, mean), max(high, mean))

    def of_these_models(self, key: str) -> Estimate:
        """Return the mean with an interval for the folds' own models, and at these sites if any were left out."""
        return self._of_folds(self.metric(key), is_new_model=False)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Every metric and loss of the outcome, by its key."""
        scores = {key: self.estimate(key) for key in self.outcome.metrics}
        return scores | {key: self._loss(metric) for key, metric in self.outcome.losses.items()}

    @cached_property
    def of_columns(self) -> "Assessment | None":
        """The assessment of the columns beside bags or text, by themselves on the same folds, if there are any."""
        records = self.result.records
        if not all(len(one.evidence.get(COLUMNS_ALONE, ())) == len(one.ids) for one in records):
            return None
        alone = [replace(one, predictions=one.evidence[COLUMNS_ALONE], evidence={}) for one in records]
        return Assessment(CellResult(self.cell, alone).rescored())

    def cases(self) -> pd.DataFrame:
        """Return a row for each tested case, from its calibrated predictions averaged over the repeats."""
        held_out, outcome = self.held_out, self.outcome
        ids, y = held_out.of_examples("ids"), held_out.of_examples("y_true")
        decided = self.result.decide(held_out.by_example(held_out.predictions))
        predictions = held_out.by_example(self.calibrated)
        columns = {"id": ids, "group": held_out.of_examples("groups")} | outcome.label_columns(y)
        columns |= outcome.decided_columns(decided) | outcome.columns(predictions)
        columns["suspect"] = pd.Series(self._plausibility(y, decided, predictions)).rank(method="first").astype("Int64")
        if all(record.sites is not None for record in held_out.records):
            columns["site"] = held_out.of_examples("sites")
        frame = pd.DataFrame(columns)
        return frame.iloc[np.lexsort((ids, frame["id"].str.len()))]  # so that 2 comes before 10

    def reuse(self, metric: Metric) -> float:
        """Return the factor on the variance over subjects, for their also training the models that score the others.

        If two cases that look alike share a label by chance, each helps the other, so their errors are correlated. That
        doubles the variance where a model has learnt nothing else, and matters ever less as its skill grows. The skill
        is taken at the worse end of its interval, so that a lucky score cannot vouch for itself.
        """
        held_out, baseline = self.held_out, self.outcome.baseline(metric)
        if not held_out.share_reused:
            return 1.0
        telling = baseline.metric
        if telling not in self._reuse_of:
            least_skill = 0.0
            if self.is_scorable:
                _, *ends = score_interval(held_out, telling, held_out.terms(telling), at_new_sites=False)
                least_skill = float(skill(np.array(ends), telling, baseline.chance).min())
            free = 1 - self._n_strata / self.n_trained  # each stratum's mean takes a degree of freedom
            self._reuse_of[telling] = 1 + held_out.share_reused * free * (1 - least_skill) ** 2
        return self._reuse_of[telling]

    @property
    def _n_strata(self) -> int:
        return len(self.outcome.stratum_names)

    def _plausibility(self, y: np.ndarray, decided: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return how well each label agrees with its prediction, or NaN where it is not in doubt."""
        return -self.outcome.misfit(y, predictions)

    def _scores(self, key: str) -> list[float]:
        return [score for record in self.result.records if (score := record.scores.get(key)) is not None]

    def _of_folds(self, metric: Metric, is_new_model: bool, optimism: float = 0.0) -> Estimate:
        if not (scores := self._scores(metric.key)):
            return Estimate()
        held_out, terms = self.held_out, self.held_out.terms(metric)
        between_models, by_labels = model_variance(held_out, terms, scores)
        added = between_models / len(held_out.records) + (optimism / 2) ** 2  # the correction is itself in doubt
        if is_new_model:  # it draws a seed, and with a budget its labels too
            added += between_models if self.cell.labels else max(between_models - by_labels, 0.0)
        score = float(np.mean(scores)) - metric.sign * optimism
        if np.isinf(metric.span) and self.is_scorable:
            added += self._of_rare_errors(metric, score)
        return score_interval(held_out, metric, terms, self.reuse(metric), added, score, at_new_sites=is_new_model)

    def _of_rare_errors(self, metric: Metric, score: float) -> float:
        """Return the variance that an unbounded error has from cases which a small sample may not hold.

        The better a model is, the more of its error comes from a few cases that it misses by far.
        """
        baseline = self.outcome.baseline(metric)
        relative = RARE_ERRORS * skill(self.mean(baseline.metric.key), baseline.metric, baseline.chance)
        if metric.has_unit:  # the root of a squared error varies half as much
            relative /= 2
        return float(relative * (score - metric.best)) ** 2 / (self.held_out.subjects.max() + 1)

    def _loss(self, metric: Metric) -> Estimate:
        losses = self.outcome.case_losses(metric, self.held_out.y, self.calibrated)
        return loss_interval(
            self.held_out, metric, Terms.of_mean(losses, self.held_out.row_weights), self.reuse(metric)
        )
