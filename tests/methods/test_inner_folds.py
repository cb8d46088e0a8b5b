"""The folds within a method's training examples."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fewlabel.data.folds import inner_folds

Y = np.random.default_rng(0).choice([-1, -1, 0, 1], 60)
KNOWN = np.flatnonzero(Y != -1)
GROUPS = pytest.mark.parametrize("groups", [None, (np.arange(60) // 3).astype(str)], ids=["cases", "groups"])


@GROUPS
def test_each_label_is_tested_once_and_all_but_the_tested_groups_train(groups):
    folds, units = inner_folds(Y, groups, 4, seed=0), range(60) if groups is None else groups
    assert len(folds) == 4
    assert_array_equal(np.sort(np.concatenate([fold.test for fold in folds])), KNOWN)
    for fold in folds:
        tested = {units[case] for case in fold.test}
        assert list(fold.train) == [case for case in range(60) if units[case] not in tested]


@GROUPS
def test_the_unlabelled_examples_change_no_test_set(groups):
    of_twin = inner_folds(Y[KNOWN], None if groups is None else groups[KNOWN], 4, seed=0)
    for fold, twins in zip(inner_folds(Y, groups, 4, seed=0), of_twin, strict=True):
        assert_array_equal(fold.test, KNOWN[twins.test])


def test_no_fold_is_empty():
    assert [len(fold.test) for fold in inner_folds(np.array([0, -1, 1, 1]), None, 5, seed=0)] == [1, 1, 1]
