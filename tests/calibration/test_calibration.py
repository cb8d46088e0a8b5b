"""Probabilities, predictions and sets, on made-up predictions whose true probabilities are known."""

import numpy as np
import pytest
from made_up_cells import noisy, result
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.metrics import balanced_accuracy_score

import fewlabel
from fewlabel import InputError
from fewlabel.calibration.classes import ClassCalibration
from fewlabel.calibration.prevalence import is_mixture
from fewlabel.calibration.temperature import Calibrator
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.data.picks import CHECK, TEACH, Picks
from fewlabel.outcomes.classes import Classes
from fewlabel.stats.findings import assess

SIGNAL = 2.0
TWO, THREE = Classes(("a", "b")), Classes(("a", "b", "c"))


def cohort(n, shares, seed, power=1.0, learnt=(1, 1)):
    """Return labels, and a method's probabilities: the true ones for classes like `learnt`, to some power."""
    y = np.random.default_rng(seed).permutation(
        np.repeat(range(len(shares)), np.round(n * np.array(shares)).astype(int))
    )
    logits = SIGNAL * np.log(noisy(len(y), len(shares), seed, SIGNAL, y)[1]) + np.log(np.resize(learnt, len(shares)))
    return y, softmax(power * logits, axis=1)


def calibration(y, probabilities, pool=None):
    pool = probabilities[:0] if pool is None else pool
    return ClassCalibration().fit(assess(result(y, probabilities)).held_out, pool)


@pytest.mark.parametrize("power", [0.1, 1, 10], ids=["timid", "right", "bold"])
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.85, 0.15), (0.5, 0.3, 0.2)])
def test_from_sixty_labels_confidence_is_accuracy_and_sets_cover(power, shares):
    y, own = cohort(5000, shares, 99, power)
    gaps, coverages, least_coverages, means = [], [], [], []
    for seed in range(30):
        rule = calibration(*cohort(60, shares, seed, power)).rule(TWO if len(shares) == 2 else THREE)
        P = rule.calibrated(own)
        gaps.append(P[np.arange(5000), rule.decide(P)].mean() - (rule.decide(P) == y).mean())
        coverages.append(rule.sets(P)[np.arange(5000), y].mean())
        least_coverages.append(((rule.decide(P) == y) | (P.argmax(axis=1) == y)).mean())
        means.append(P.mean(axis=0))
    assert abs(np.mean(gaps)) < 0.05
    assert 0.89 < np.mean(coverages) < max(0.95, np.mean(least_coverages) + 0.005)
    assert np.mean(means, axis=0) == pytest.approx(shares, abs=0.02)


def test_a_method_that_learnt_the_class_sizes_is_turned_to_balanced_accuracy():
    shares = (0.93, 0.07)
    rule, (y, own) = (
        calibration(*cohort(400, shares, 0, learnt=shares)).rule(TWO),
        cohort(20000, shares, 1, learnt=shares),
    )
    best = balanced_accuracy_score(y, (own / shares).argmax(axis=1))
    found = balanced_accuracy_score(y, rule.decide(rule.calibrated(own)))
    assert balanced_accuracy_score(y, own.argmax(axis=1)) < best - 0.06 < best - 0.02 < found


def test_a_subjects_own_label_does_not_calibrate_it():
    y, P = noisy(60)
    flipped = y.copy()
    flipped[[0, 1]] = y[[1, 0]]  # so the classes keep their sizes
    before, after = (Calibrator(assess(result(labels, P)).held_out) for labels in (y, flipped))
    assert before.fitted().inverse_temperature != pytest.approx(after.fitted().inverse_temperature)
    flipped[[0, 1]], flipped[[0, 10]] = y[[0, 1]], 1 - y[[0, 10]]
    flipped[[20, 30]], y[[20, 30]] = 0, 1  # four subjects of one part, and again the same sizes
    before, after = (Calibrator(assess(result(labels, P)).held_out).cross_fitted() for labels in (y, flipped))
    assert before[::10] == pytest.approx(after[::10])
    assert before[1::10] != pytest.approx(after[1::10])


def test_a_stated_prevalence_moves_the_probabilities_and_not_the_prediction():
    fitted, (_, own) = calibration(*cohort(600, (0.5, 0.5), 0)), cohort(20000, (0.95, 0.05), 1)
    usual, rare = fitted.rule(TWO), fitted.rule(TWO, prevalence=0.05)
    assert rare.calibrated(own)[:, 1].mean() == pytest.approx(0.05, abs=0.01)
    assert usual.calibrated(own)[:, 1].mean() > 0.13
    assert (rare.decide(rare.calibrated(own)) == usual.decide(usual.calibrated(own))).all()
    three = calibration(*cohort(100, (0.6, 0.2, 0.2), 0))
    assert three.rule(THREE, {"c": 0.6}).prevalence == pytest.approx([0.3, 0.1, 0.6])


def test_the_unlabelled_cases_tell_the_prevalence_only_where_a_class_was_sought_out():
    labelled = cohort(60, (0.5, 0.5), 0)
    assert calibration(*labelled, cohort(940, (0.9, 0.1), 1)[1]).prevalence_[1] == pytest.approx(0.124, abs=0.04)
    assert calibration(*labelled, cohort(940, (0.5, 0.5), 1)[1]).prevalence_[1] == 0.5


def measured(rng, y, gap=3.0):
    return rng.normal(size=(len(y), 6)) + gap * np.outer(y, [0.6, 0.8, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("share", "changed", "shift", "passes"),
    [
        (0.1, 0, 0, (0.85, 1)),
        (0.5, 400, [-0.9, -1.2, 0, 0, 0, 0], (0, 0.1)),
        (0.1, 400, [0, 0, 1, -1, 0, 0], (0, 0.1)),
        (0.5, 200, [-3, 0, 0, 0, 4, 0], (0, 0.1)),
    ],
    ids=["sought_out", "other_device", "sought_out_and_other_device", "unknown_class"],
)
def test_only_a_mixture_of_the_same_classes_passes_for_one(share, changed, shift, passes):
    y, found = np.arange(70) % 2, []
    for rng in map(np.random.default_rng, range(50)):
        pool = measured(rng, rng.random(400) < share)
        pool[:changed] += shift
        positive = (35 + 0.1 * 400) / 470
        found.append(is_mixture(measured(rng, y), y, pool, np.array([1 - positive, positive])))
    assert passes[0] <= np.mean(found) <= passes[1]


def logistic_model(X, y, picks=None):
    dataset = Dataset("made up", Table.from_array(X), y, ("a", "b"), np.arange(len(y)).astype(str), picks=picks)
    settings = {"workers": 1, "protocol.folds": 5}
    return fewlabel.fit(dataset, "supervised", classifier="logistic", verbose=False, settings=settings)


@pytest.mark.parametrize(("share", "shift", "expected"), [(0.1, 0, 0.16), (0.5, -2, 0.5)], ids=["mix", "device"])
def test_a_model_takes_its_prevalence_from_unlabelled_cases_only_if_they_are_a_mixture(share, shift, expected):
    rng, y = np.random.default_rng(0), np.arange(70) % 2
    X = np.vstack([measured(rng, y), measured(rng, np.arange(400) < 400 * share) + shift * np.eye(6)[1]])
    model = logistic_model(X, np.r_[y, np.full(400, -1)])
    assert model.decider.prevalence_[1] == pytest.approx(expected, abs=0.05)
    assert ("may come from another device" in " ".join(model.card.gist)) == bool(shift)


@pytest.mark.filterwarnings("ignore:.*lies outside")
def test_a_class_that_no_check_holds_gets_its_true_probabilities():
    rng, truth = np.random.default_rng(0), (np.arange(1500) >= 1380).astype(int)
    X = measured(rng, truth, gap=2.5)
    true_probability = expit(2.5 * (X[:, :2] @ [0.6, 0.8] - 1.25) + np.log(0.08 / 0.92))
    kinds = np.where(rng.random(1500) < 0.04 + 0.4 * np.sqrt(true_probability), TEACH, "").astype(object)
    kinds[:30] = CHECK
    model = logistic_model(X, np.where(kinds == "", -1, truth), Picks(kinds, (kinds != "").astype(int)))
    assert model.decider.prevalence_[1] == pytest.approx(0.08, abs=0.025)
    assert np.abs(model.predict_proba(X)[:, 1] - true_probability).mean() < 0.04
    sets = model.predict(X).prediction_set
    assert np.mean([name in found for name, found in zip(np.where(truth, "b", "a"), sets, strict=True)]) > 0.9
    evenly = measured(rng, np.arange(2000) % 2, gap=2.5)
    assert model.predict_proba(evenly, prevalence=0.5)[:, 1].mean() == pytest.approx(0.5, abs=0.06)
    assert_allclose(fewlabel.load_model(model.save("m")).predict_proba(X), model.predict_proba(X))
    with pytest.raises(InputError, match="0 labelled subjects of b"):
        model.predict(X, sensitivity=0.5)


@pytest.mark.parametrize("asked", [{}, {"prevalence": {"c": 0.01}}, {"sensitivity": {"c": 0.9}}], ids=str)
def test_a_set_holds_the_most_probable_class_and_the_prediction(asked):
    shares = (0.86, 0.07, 0.07)
    _, own = cohort(4000, shares, 99)
    for seed in range(5):
        rule = calibration(*cohort(200, shares, seed)).rule(THREE, **asked)
        P = rule.calibrated(own)
        assert (rule.decide(P) != P.argmax(axis=1)).mean() > 0.05
        assert rule.sets(P)[np.arange(4000), [P.argmax(axis=1), rule.decide(P)]].all()


@pytest.mark.parametrize("wanted", [0.6, 0.95])
def test_a_sensitivity_is_reached_on_average(wanted):
    y, own = cohort(6000, (0.4, 0.4, 0.2), 99)
    rules = (
        calibration(*cohort(200, (0.4, 0.4, 0.2), seed)).rule(THREE, sensitivity={"c": wanted}) for seed in range(60)
    )
    found = np.mean([(rule.decide(rule.calibrated(own))[y == 2] == 2).mean() for rule in rules])
    assert wanted - 0.015 < found < wanted + 0.04


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"prevalence": 0.1}, "Say which class prevalence is for, as in prevalence={'c': 0.9}"),
        ({"prevalence": {"a": 0.6, "b": 0.5}}, "add up to 1.1"),
        ({"prevalence": {"d": 0.6}}, "the classes are: a, b, c"),
        ({"sensitivity": {"a": 95}}, "between 0 and 1"),
        ({"sensitivity": {"a": 0.9, "b": 0.9}}, "for one class"),
        ({"sensitivity": {"c": 0.95}}, "12 labelled subjects of c .* takes 19.* at most 0.923"),
    ],
)
def test_what_cannot_be_done_is_refused_by_its_cause(asked, cause):
    with pytest.raises(InputError, match=cause):
        calibration(*cohort(60, (0.4, 0.4, 0.2), 0)).rule(THREE, **asked)
