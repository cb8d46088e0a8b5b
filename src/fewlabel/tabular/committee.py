"""Self-training by unlike learners that abstain when they disagree."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from fewlabel.checks import check_number
from fewlabel.methods.labeler import decode_labels
from fewlabel.outcomes.base import UNLABELED
from fewlabel.preprocessing.balance import class_sizes, is_imbalanced
from fewlabel.tabular.base import RowClassifier
from fewlabel.tabular.svm import SoftmaxSVC

MAX_JOINED = 10_000  # unlabelled rows that the members are refitted on
MAX_SVM_ROWS = 5000  # of given labels, beyond which the SVM sees a sample
SVM_C = 3.0  # for classes of equal size
SVM_SOFTENING = 1.3  # C falls by this power of the ratio of class sizes
LEAST_LEAF = 1.5  # the weight that a tree's leaf must hold, in rows of a very rare class


class Committee(RowClassifier):
    """Average logistic regression, extra trees and an RBF SVM, each weighing all classes equally.

    In each round, of the unlabelled rows on which all three agree, the most confident of each class join the
    training set: a rising part of them, and `share` of them in the last round.

    Parameters
    ----------
    rounds : int
    share : float
    random_state : int

    Attributes
    ----------
    members_ : list
        The three fitted classifiers.
    transduction_ : ndarray
        The labels that they were last fitted on, and -1 for the rows that did not join.
    """

    def __init__(self, rounds: int = 2, share: float = 0.5, random_state: int = 0) -> None:
        self.rounds = rounds
        self.share = share
        self.random_state = random_state

    def check(self) -> None:
        check_number("method.rounds", self.rounds, whole=True)
        check_number("method.share", self.share, 0, 1)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, given = self._prepare(X, y)
        pool, codes = np.flatnonzero(given == UNLABELED), given
        self.members_ = self._fit_members(rows, given, given)
        for done in range(1, self.rounds + 1 if len(pool) else 0):
            votes = np.array([member.predict_proba(rows[pool]) for member in self.members_])  # (3, pool, classes)
            choices, codes = votes.argmax(axis=2), given.copy()
            for code in range(len(self.classes_)):
                agreed = np.flatnonzero((choices == code).all(axis=0))
                surest = agreed[np.argsort(-votes[:, agreed, code].mean(axis=0), kind="stable")]
                codes[pool[surest[: int(len(agreed) * self.share * done / self.rounds)]]] = code
            self.members_ = self._fit_members(rows, codes, given)
        self.transduction_ = decode_labels(self.classes_, codes)
        return self

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return np.mean([member.predict_proba(X) for member in self.members_], axis=0)

    def _fit_members(self, X: np.ndarray, codes: np.ndarray, given: np.ndarray) -> list[BaseEstimator]:
        joined = np.flatnonzero(codes != given)
        used = np.concatenate([np.flatnonzero(given != UNLABELED), joined[:: len(joined) // MAX_JOINED + 1]])
        X, y = X[used], codes[used]
        # A pure leaf or a hard margin fences in each row of a rare class whatever its weight. So both must soften.
        evenness = evenness_of(y) if is_imbalanced(given) else 1.0
        trees = balanced_trees(y, evenness).set_params(random_state=self.random_state)
        svm = SoftmaxSVC(C=SVM_C * evenness**SVM_SOFTENING, class_weight="balanced")
        return [
            LogisticRegression(max_iter=1000, class_weight="balanced").fit(X, y),
            trees.fit(X, y),
            svm.fit(X, y, given=first_of_each(given[used], MAX_SVM_ROWS)),
        ]


def evenness_of(y: np.ndarray) -> float:
    sizes = class_sizes(y)
    return sizes.min() / sizes.max()


def balanced_trees(y: np.ndarray, evenness: float) -> ExtraTreesClassifier:
    """Return unfitted trees that weigh the classes equally, with leaves the larger the less even those are."""
    sizes = class_sizes(y)
    leaf_weight = LEAST_LEAF * (1 - evenness) / (len(sizes) * sizes.min())
    return ExtraTreesClassifier(class_weight="balanced", min_weight_fraction_leaf=min(leaf_weight, 0.5))


def first_of_each(y: np.ndarray, n: int) -> np.ndarray:
    """Mark at most `n` labelled rows: the first of each class."""
    marks = np.zeros(len(y), dtype=bool)
    for code in range(y.max() + 1):
        marks[np.flatnonzero(y == code)[: n // (y.max() + 1)]] = True
    return marks if np.count_nonzero(y != UNLABELED) > n else y != UNLABELED
