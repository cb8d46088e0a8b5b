"""The arrays that saved models hold in place of scikit-learn's objects, against those objects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from fewlabel.preprocessing.encoding import MAX_CATEGORIES, OneHot, Standardiser
from fewlabel.tabular import frozen

CLASSIFIERS = [
    LogisticRegression(),
    LogisticRegression(fit_intercept=False, class_weight="balanced"),
    *(SVC(kernel=kernel, coef0=0.3) for kernel in frozen.KERNELS),
    SVC(gamma=0.7, class_weight="balanced"),
    ExtraTreesClassifier(20, class_weight="balanced", min_weight_fraction_leaf=0.02, random_state=0),
    RandomForestClassifier(20, random_state=0),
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


@pytest.mark.parametrize("dtype", [np.float64, np.float32, int])
def test_standardising_is_scikit_learns_to_the_bit(dtype):
    X = (np.random.default_rng(0).normal(size=(40, 4)) * [1, 0, 1e6, 7] + 3.1).astype(dtype)
    expected = StandardScaler().fit(X[:30]).transform(X)
    assert_array_equal(Standardiser().fit(X[:30]).transform(X), expected, strict=True)


def test_one_hot_is_scikit_learns_with_rare_and_unseen_values():
    sizes = [1, 3, MAX_CATEGORIES - 1, MAX_CATEGORIES, MAX_CATEGORIES + 1, 400]
    texts = np.random.default_rng(0).integers(0, sizes, (900, 6)).astype(str).astype(object)
    texts[-1] = "unseen"
    oracle = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_CATEGORIES, sparse_output=False)
    assert_array_equal(OneHot().fit(texts[:600]).transform(texts), oracle.fit(texts[:600]).transform(texts))
