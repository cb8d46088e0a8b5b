"""The calibration slope, against statsmodels' regressions."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from made_up_cells import noisy, result
from scipy import stats
from scipy.special import logit

from fewlabel.outcomes.numbers import Numbers
from fewlabel.records.schema import CellResult
from fewlabel.stats.calibration_slope import _cox, calibration_slopes
from fewlabel.stats.findings import assess

GROUPS = np.arange(200) // 2
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": GROUPS, "use_correction": False}}


def expected(fit):
    margin = stats.t.isf(0.025, 99) * np.sqrt(100 / 99) * fit.bse[1]
    return pytest.approx(fit.params[1] + np.array([0, -margin, margin]), rel=1e-5)


@pytest.mark.parametrize("repeats", [1, 3])
def test_two_classes_have_the_logistic_regressions_slope_however_many_repeats(repeats):
    y, P = noisy(200)
    fit = sm.Logit(y, sm.add_constant(logit(P[:, 1]))).fit(disp=0, **CLUSTERED)
    assert calibration_slopes(assess(result(y, P, GROUPS, repeats=repeats)))["method"] == expected(fit)


@pytest.mark.parametrize("signal", [0.6, 2.0])
def test_several_classes_have_the_power_that_makes_the_probabilities_true(signal):
    slopes = calibration_slopes(assess(result(*noisy(6000, k=3, signal=signal))))
    assert slopes["method"].low < signal < slopes["method"].high < signal + 0.25
    assert slopes["calibrated"].value == pytest.approx(1, abs=0.1)


def test_a_number_has_the_linear_regressions_slope():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    y, shape = 3 + 0.5 * x + noise, result(*noisy(200), GROUPS)
    parts = zip(shape.records, np.array_split(y, 5), np.array_split(x[:, None], 5), strict=True)
    records = [replace(record, y_true=true, predictions=said) for record, true, said in parts]
    cell = CellResult(replace(shape.cell, outcome=Numbers()), records).rescored()
    assert calibration_slopes(assess(cell))["method"] == expected(sm.OLS(y, sm.add_constant(x)).fit(**CLUSTERED))


def test_survival_has_coxs_slope_and_its_errors():
    rng = np.random.default_rng(0)
    x, had_event = rng.normal(size=300), rng.random(300) < 0.7
    times = rng.exponential(np.exp(-0.6 * x))
    found, fit = _cox(x, np.where(had_event, times, -times)), sm.PHReg(times, x, had_event).fit()
    assert [found.slope, found.information.item() ** -0.5] == pytest.approx([*fit.params, *fit.bse], rel=1e-3)
    assert found.gradients.sum() == pytest.approx(0, abs=0.01)
    without_first = _cox(x[1:], np.where(had_event, times, -times)[1:]).slope
    assert found.gradients[0] / found.information[0] == pytest.approx(found.slope - without_first, rel=0.1)


@pytest.mark.parametrize("right", [0.5, 0.8], ids=["constant", "no_errors"])
def test_it_is_undefined_if_predictions_do_not_vary_or_never_err(right):
    y = np.arange(40) % 2
    assert np.isnan(calibration_slopes(assess(result(y, np.where(np.eye(2)[y], right, 1 - right))))["method"].value)
