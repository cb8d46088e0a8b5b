from dataclasses import replace

import numpy as np
import pytest
from helpers import answers, blobs
from numpy.testing import assert_array_equal

from fewlabel.core.errors import InputError
from fewlabel.datasets.digit_bags import digit_bags, mnist_bags
from fewlabel.study.protocol_checks import check_protocol
from fewlabel.study.splits import Protocol, make_split


def given(split):
    return set(split.train[split.y_train != -1])


def imbalanced():
    return replace(blobs(200), y=(np.arange(200) % 5 == 0).astype(int))


def test_folds_are_a_stratified_partition_that_changes_with_repeat_and_seed():
    dataset = imbalanced()
    splits = [make_split(dataset, Protocol(), 0, fold) for fold in range(10)]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(200))
    for split in splits:
        assert sorted([*split.train, *split.test]) == list(range(200))
        assert list(np.bincount(dataset.y[split.test])) == [16, 4]
    for other in (make_split(dataset, Protocol(), 1, 0), make_split(dataset, Protocol(seed=1), 0, 0)):
        assert set(other.test) != set(splits[0].test)


@pytest.mark.parametrize("rows_a_group", [1, 3])
@pytest.mark.parametrize("budget", [None, 9])
def test_a_class_is_no_rarer_in_training_when_it_is_tested(rows_a_group, budget):
    subjects = np.arange(12 * rows_a_group) // rows_a_group
    dataset = replace(blobs(len(subjects), 3), y=subjects % 3, groups=subjects.astype(str))
    splits = [make_split(dataset, Protocol(labels=budget), 0, fold) for fold in range(10)]
    each = 3 if budget else 3 * rows_a_group
    assert {tuple(np.bincount(split.y_train[split.y_train != -1])) for split in splits} == {(each, each, each)}
    assert budget or all((split.y_train != -1).all() for split in splits)  # no label is turned into unlabelled data


def test_one_large_group_does_not_take_its_labels_from_the_folds_that_train_on_it():
    groups = np.r_[np.zeros(80, dtype=int), np.arange(1, 121)]
    dataset = replace(blobs(200), y=np.arange(2).repeat(100), groups=groups.astype(str))
    sizes = [np.sum(make_split(dataset, Protocol(), 0, fold).y_train == 0) for fold in range(10)]
    assert sorted(sizes) == [20] + [67] * 9


@pytest.mark.parametrize(
    ("sampling", "counts"), [("balanced", [[10, 10], [64, 36]]), ("proportional", [[16, 4], [80, 20]])]
)
def test_smaller_budgets_are_subsets_of_larger_ones(sampling, counts):
    dataset = imbalanced()
    small, large = (make_split(dataset, Protocol(labels=n, sampling=sampling), 0, 3) for n in (20, 100))
    assert given(small) < given(large)
    assert_array_equal(small.test, large.test)
    assert [list(np.bincount(dataset.y[list(given(split))])) for split in (small, large)] == counts


@pytest.mark.parametrize("seed", range(5))
def test_a_group_stays_on_one_side_with_its_unlabelled_examples(seed):
    rng = np.random.default_rng(seed)
    groups, dataset = rng.integers(0, 40, 200).astype(str), imbalanced()
    dataset = replace(dataset, groups=groups, y=np.where(rng.random(200) < 0.4, -1, dataset.y))
    splits = [make_split(dataset, Protocol(folds=5, seed=seed), 0, fold) for fold in range(5)]
    assert not any(set(groups[split.train]) & set(groups[split.test]) for split in splits)
    assert sorted(np.concatenate([split.test for split in splits])) == list(np.flatnonzero(dataset.y != -1))


def check_generated(source, size):
    split = make_split(source, Protocol(folds=5), 1, 2)
    bags = split.dataset.examples
    train, test = ({image.tobytes() for bag in bags.take(side) for image in bag} for side in (split.train, split.test))
    assert not train & test
    assert split.dataset.y.mean() == 0.5
    assert [hits.any() for hits in map(split.dataset.instance_labels.__getitem__, range(len(bags)))] == list(
        split.dataset.y
    )
    assert bags.sizes.mean() == pytest.approx(size, rel=0.05)


def test_no_digit_is_on_both_sides():
    check_generated(digit_bags("digits", 20, 5, 3, 200, 100), 20)


def test_no_mnist_image_is_on_both_sides(real_data):
    check_generated(mnist_bags("mnist", 10, 2, 9, 400, 200), 10)


@pytest.mark.parametrize("grouped", [False, True])
def test_advice_on_folds_is_given_exactly_when_some_number_works(grouped):
    def works(dataset, folds):
        splits = [make_split(dataset, Protocol(folds), repeat, fold) for repeat in range(2) for fold in range(folds)]
        return all(len(s.test) and np.bincount(s.y_train, minlength=2).min() >= 2 for s in splits)

    rng, seen = np.random.default_rng(0), set()
    for _ in range(60):
        n, folds = int(rng.integers(4, 14)), int(rng.integers(2, 11))
        groups = rng.integers(0, 6, n).astype(str) if grouped else None
        dataset = replace(blobs(n), y=np.r_[0, 1, rng.integers(0, 2, n - 2)], groups=groups)
        if works(dataset, folds):
            check_protocol(dataset, Protocol(folds), 2)
            continue
        with pytest.raises(InputError) as caught:
            check_protocol(dataset, Protocol(folds), 2)
        advice = answers(caught.value.message)
        seen.add(len(advice))
        if advice:
            assert works(dataset, int(advice[0][0].removeprefix("protocol.folds=")))
        else:
            assert not any(works(dataset, other) for other in range(2, n + 1))
    assert seen == {0, 1}
