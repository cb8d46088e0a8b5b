"""The arrays that saved models hold in place of scikit-learn's objects, against those objects."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from fewlabel.tabular import frozen
from fewlabel.tabular.svm import SoftmaxSVC

CLASSIFIERS = [
    LogisticRegression(),
    LogisticRegression(fit_intercept=False, class_weight="balanced"),
    *(SVC(kernel=kernel, coef0=0.3) for kernel in frozen.KERNELS),
    SVC(gamma=0.7, class_weight="balanced"),
    ExtraTreesClassifier(8, class_weight="balanced", min_weight_fraction_leaf=0.02, random_state=0),
    RandomForestClassifier(8, random_state=0),
    RandomForestClassifier(3, min_samples_split=1000, random_state=0),  # trees of one leaf
    HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=5),
]


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=repr)
def test_a_frozen_classifier_predicts_as_scikit_learn_does(classifier, n_classes, monkeypatch):
    monkeypatch.setattr(frozen, "CHUNK_VALUES", 5000)
    rng = np.random.default_rng(0)
    y = rng.integers(0, n_classes + 1, 150) % n_classes
    X = (rng.normal(size=(150, 5)) + np.eye(5)[y]).round(1)
    new = np.vstack([X, X + 0.05, 3 * rng.normal(size=(100, 5))])  # X + 0.05 lies on a forest's thresholds
    fitted = clone(classifier).fit(X, y)
    output = "decision_function" if isinstance(fitted, SVC) else "predict_proba"
    arrays = frozen.frozen(type(fitted).__name__, fitted)
    for rows in (new, new[:1]):
        assert_allclose(getattr(arrays, output)(rows), getattr(fitted, output)(rows), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "change",
    [
        lambda fitted: vars(fitted).pop("_predictors"),
        lambda fitted: setattr(fitted, "_baseline_prediction", fitted._baseline_prediction + 1),
    ],
    ids=["attribute_is_gone", "attribute_means_something_else"],
)
def test_a_classifier_whose_private_attributes_have_changed_is_not_frozen(change):
    X = np.random.default_rng(0).normal(size=(60, 3))
    fitted = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5).fit(X, X[:, 0] > 0)
    assert frozen.frozen(type(fitted).__name__, fitted) is not None
    fitted.predict_proba = deepcopy(fitted).predict_proba
    change(fitted)
    assert frozen.frozen(type(fitted).__name__, fitted) is None


@pytest.mark.parametrize("gamma", ["scale", "auto", 0.7])
def test_the_svm_is_scikit_learns_and_needs_none_of_its_private_attributes(gamma, monkeypatch):
    y = np.arange(60) % 3
    X = 3 * np.random.default_rng(0).normal(size=(60, 4)) + np.eye(4)[y]
    expected = SVC(gamma=gamma).fit(X, y).decision_function(X)

    def fit_and_keep_what_is_public(svc, *data, fit=SVC.fit):
        names = [name for name in vars(fit(svc, *data)) if not name.startswith("_")]
        return SimpleNamespace(**{name: getattr(svc, name) for name in [*names, "n_support_"]})

    monkeypatch.setattr(SVC, "fit", fit_and_keep_what_is_public)
    svm = SoftmaxSVC(gamma=gamma).fit(X, y)
    assert_allclose(svm.predict_proba(X), softmax(expected / svm.temperature_, axis=1), atol=1e-10)
