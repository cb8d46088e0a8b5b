"""The encoders that keep only arrays, against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fewlabel.preprocessing.encoding import MAX_CATEGORIES, OneHot, Standardiser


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
