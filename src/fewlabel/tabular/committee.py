"""Self-training by different kinds of learner that abstain when they disagree."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from fewlabel.checks import check_number
from fewlabel.methods.labeler import decode_labels
from fewlabel.outcomes.base import UNLABELED
from fewlabel.preprocessing.balance import class_sizes, first_of_each, is_imbalanced, size_ratio
from fewlabel.tabular.base import RowClassifier
from fewlabel.tabular.svm import SoftmaxSVC

MAX_JOINED = 10_000  # unlabelled rows that the members are refitted on
MAX_SVM_ROWS = 5000  # of given labels, beyond which the SVM sees a sample
SVM_C = 3.0  # for classes of equal size
SVM_C_POWER = 1.3  # C falls by this power of the ratio of class sizes
LEAST_LEAF = 1.5  # the weight that a tree's leaf must hold, in rows of a very rare class


@dataclass(eq=False, repr=False)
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

    rounds: int = 2
    share: float = 0.5
    random_state: int = 0

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        check_number("method.rounds", self.rounds, whole=True)
        check_number("method.share", self.share, 0, 1)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the members on the given labels, and again in each round with the rows that join."""
        rows, given = self._prepare(X, y)
        pool, codes = np.flatnonzero(given == UNLABELED), given
        self.members_ = self._fit_members(rows, given, given)
        n_rounds = self.rounds if len(pool) else 0
        for number in range(1, n_rounds + 1):
            votes = np.array([member.predict_proba(rows[pool]) for member in self.members_])  # (3, pool, classes)
            choices, codes = votes.argmax(axis=2), given.copy()
            for code in range(len(self.classes_)):
                agreed = np.flatnonzero((choices == code).all(axis=0))
                surest = agreed[np.argsort(-votes[:, agreed, code].mean(axis=0), kind="stable")]
                n_joining = int(len(agreed) * self.share * number / n_rounds)
                codes[pool[surest[:n_joining]]] = code
            self.members_ = self._fit_members(rows, codes, given)
        self.transduction_ = decode_labels(self.classes_, codes)
        return self

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return np.mean([member.predict_proba(X) for member in self.members_], axis=0)

    def _fit_members(self, X: np.ndarray, codes: np.ndarray, given: np.ndarray) -> list[BaseEstimator]:
        joined = np.flatnonzero(codes != given)
        used = np.concatenate([np.flatnonzero(given != UNLABELED), joined[:: len(joined) // MAX_JOINED + 1]])
        X, y = X[used], codes[used]
        # Pure leaves and a hard margin isolate each row of a rare class whatever its weight, so both are regularised.
        ratio = size_ratio(y) if is_imbalanced(given) else 1.0
        trees = balanced_trees(y, ratio).set_params(random_state=self.random_state)
        svm = SoftmaxSVC(C=SVM_C * ratio**SVM_C_POWER, class_weight="balanced")
        return [
            LogisticRegression(max_iter=1000, class_weight="balanced").fit(X, y),
            trees.fit(X, y),
            svm.fit(X, y, given=first_of_each(given[used], MAX_SVM_ROWS)),
        ]


def balanced_trees(y: np.ndarray, ratio: float) -> ExtraTreesClassifier:
    """Return unfitted trees that weigh the classes equally, and have larger leaves for a smaller `size_ratio`."""
    sizes = class_sizes(y)
    leaf_weight = LEAST_LEAF * (1 - ratio) / (len(sizes) * sizes.min())
    return ExtraTreesClassifier(class_weight="balanced", min_weight_fraction_leaf=min(leaf_weight, 0.5))
