"""A study and its statistics run on an outcome that is not classes, and whose metric is better when lower."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error

from fewlabel.core.errors import InputError
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.methods.base import Method, Prediction
from fewlabel.methods.rows import RowLearning
from fewlabel.outcomes.base import UNLABELED, Outcome
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.outcomes.metrics import Baseline, Metric, Terms
from fewlabel.records.results_table import results_frame
from fewlabel.records.store import Store
from fewlabel.stats.findings import Findings
from fewlabel.stats.verdicts import named_verdicts
from fewlabel.study.fold import run_fold
from fewlabel.study.plan import Candidate, Planner
from fewlabel.study.splits import Protocol, make_split

ERROR = Metric("mae", "mean absolute error", high=100, higher_is_better=False)


@dataclass(frozen=True)
class Percentage(Outcome):
    """A number from 0 to 100, or NaN. What no study needs is left out."""

    kind = "percentage"
    stratum_noun, stratum_names, least_per_stratum = "half", ("low", "high"), 2
    n_outputs, metrics, secondary, losses = 1, {"mae": ERROR}, (), {}
    read = facts = network_loss = from_network = pseudo_label_scores = case_losses = None

    def texts(self, y):
        return y

    def known(self, y):
        return ~np.isnan(y)

    def hide(self, y, hidden):
        return np.where(hidden, np.nan, y)

    def summary(self, y):
        return f"mean {np.nanmean(y):.0f}"

    def strata(self, y):
        return np.where(self.known(y), y > 50, UNLABELED)

    def decide(self, predictions):
        return predictions[:, 0]

    def columns(self, predictions):
        return {}

    def headline(self, example_kind):
        return ERROR

    def can_score(self, y):
        return True

    def scores(self, y, predictions, decided=None):
        return {"mae": float(np.abs(y - predictions[:, 0]).mean())}

    def terms(self, metric, rows):
        return Terms.of_mean(np.abs(rows.y - rows.decided), 1 / np.bincount(rows.batches)[rows.batches])

    def baseline(self, metric):
        return Baseline(ERROR, chance=25)

    def stored(self):
        return {"outcome": self.kind}

    @classmethod
    def from_stored(cls, fields):
        return cls()


class Regression(Method):
    outcomes = ("percentage",)

    def __init__(self, alpha):
        self.alpha = alpha

    def fit(self, examples, y, groups=None):
        self.ridge_ = Ridge(self.alpha).fit(examples.frame, y)
        return self

    def infer(self, examples):
        return Prediction(self.ridge_.predict(examples.frame)[:, None])


def percentages(n=300):
    rng = np.random.default_rng(0)
    y = rng.uniform(0, 100, n)
    X = y[:, None] / 25 + rng.normal(size=(n, 3))
    y[200:] = np.nan
    return Dataset("stain", Table.from_array(X), y, (), np.arange(n).astype(str), outcome=Percentage())


@pytest.fixture
def results(monkeypatch):
    """A good and a poor method, as they are read back from a study's folder."""
    monkeypatch.setitem(OUTCOMES, Percentage.kind, Percentage)
    store, data, protocol = Store(Path("study")), percentages(), Protocol(folds=5, labels=40)
    for name, alpha in {"good": 1.0, "poor": 1e4}.items():
        (plan,) = Planner().plans(Candidate(name, Regression(alpha), "ignored"), data, protocol, 1, twins=True)
        store.register(plan.cell)
        for fold in range(5):
            store.write(plan.cell, run_fold(plan.method, "ignored", make_split(data, protocol, 0, fold), 0, 0, fold))
    return store.results()


def test_folds_and_budgets_follow_the_outcomes_strata():
    data = percentages()
    split = make_split(data, Protocol(folds=5, labels=40), 0, 0)
    assert (np.sum(split.y_train <= 50), np.sum(split.y_train > 50), len(split.pool)) == (20, 20, 220)
    assert len(split.test) == 40 and not np.isnan(data.y[split.test]).any()


def test_the_lower_error_wins_and_is_a_gain(results):
    findings = Findings(results)
    (answer,) = findings.answers
    cases = findings.out_of_fold.query("method == 'good'")
    measured = mean_absolute_error(cases.label, cases.prediction)
    assert answer.best.cell.method == "good" and not answer.as_good
    assert answer.estimate.value == pytest.approx(measured, abs=0.01)
    assert measured - 4 < answer.estimate.low < measured < answer.estimate.high < measured + 4

    (verdict,) = named_verdicts(results, "good", "poor").given
    means = results_frame(results).groupby("method").mae.mean()
    assert (verdict.word, verdict.comparison.gain) == ("helps", pytest.approx(means.poor - means.good))
    assert findings.forecast.estimate.is_monotonic_decreasing and findings.forecast.estimate[0] < measured


def test_a_method_for_classes_is_refused_by_name():
    with pytest.raises(InputError, match="svm cannot predict the outcome of stain"):
        Candidate("svm", RowLearning(Ridge()), "ignored").check_data(percentages())
