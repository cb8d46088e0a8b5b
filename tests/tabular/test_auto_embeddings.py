"""`auto` for the vectors of an encoder, on clouds whose classes are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize

from fewlabel.tabular.auto_embeddings import AutoEmbeddings
from fewlabel.tabular.embedding_em import class_offsets, discriminant
from fewlabel.tabular.kernel_probe import KernelProbe


def clouds(shares, seed, n=900, width=64, gap=3.2):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=shares)
    centres = gap * normalize(rng.normal(size=(len(shares), width)))
    X = centres[y] + rng.normal(size=(n, width))
    return X - X.mean(axis=0), y, centres - X.mean(axis=0)


def score(X, y, sizes, with_pool=True, **fit_arguments):
    labelled = np.concatenate([np.flatnonzero(y[:600] == code)[:size] for code, size in enumerate(sizes)])
    given = np.where(np.isin(np.arange(600), labelled), y[:600], -1)
    rows = np.arange(600) if with_pool else labelled
    return balanced_accuracy_score(
        y[600:], AutoEmbeddings().fit(X[rows], given[rows], **fit_arguments).predict(X[600:])
    )


@pytest.mark.parametrize(
    ("shares", "sizes"),
    [([0.5, 0.5], [4, 4]), ([0.88, 0.12], [4, 4]), ([0.88, 0.12], [6, 2]), ([0.1] * 10, [3] * 10)],
    ids=["equal", "unequal with equal labels", "unequal", "many"],
)
def test_unlabelled_rows_help(shares, sizes):
    data = [clouds(shares, seed)[:2] for seed in range(4)]
    assert np.mean([score(X, y, sizes) - score(X, y, sizes, with_pool=False) for X, y in data]) > 0.03


def test_names_help_if_they_are_right_and_do_no_harm_if_they_are_swapped():
    gains = []
    for seed in range(4):
        X, y, centres = clouds([0.25] * 4, seed, gap=1.8)
        plain = score(X, y, [4] * 4)
        gains.append([score(X, y, [4] * 4, name_vectors=names) - plain for names in (centres, centres[::-1])])
    right, swapped = np.mean(gains, axis=0)
    assert right > 0.05 and swapped > -0.01


def test_the_probe_is_kernel_ridge_regression():
    X, y = normalize(clouds([0.5, 0.5], 0, n=60)[0]), np.arange(40) % 2
    expected = KernelRidge(alpha=0.2, kernel="rbf", gamma=0.5).fit(X[:40], np.eye(2)[y] - 0.5).predict(X[40:])
    found = KernelProbe().fit(X[:40], y).scores(X[40:])
    assert_allclose(found / found.std(), expected / expected.std(), atol=1e-4)


def test_the_gaussians_are_a_shrunk_linear_discriminant():
    X, y = clouds([0.3, 0.3, 0.4], 0, n=200, width=8)[:2]
    linear = discriminant(X, np.eye(3)[y], X.T @ X, 0.3)
    expected = LinearDiscriminantAnalysis("lsqr", shrinkage=0.3).fit(X, y)
    assert_allclose(linear[:-1].T, expected.coef_, atol=1e-6)
    assert_allclose(linear[-1] + np.log(expected.priors_), expected.intercept_, atol=1e-6)


def test_offsets_bring_the_classes_to_their_shares():
    logits, shares = np.random.default_rng(0).normal(size=(500, 3)), np.array([0.7, 0.2, 0.1])
    assert_allclose(softmax(logits + class_offsets(logits, shares, 1), axis=1).mean(axis=0), shares, atol=1e-3)
