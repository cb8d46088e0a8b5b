"""scikit-learn's self-training as a labeller."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import SelfTrainingClassifier

from fewlabel.checks import check_number
from fewlabel.methods.labeler import Labeler


class SelfTraining(Labeler):
    """Refit `estimator`, by default logistic regression, on the rows it is sure of, for at most `rounds` rounds.

    Parameters
    ----------
    estimator : estimator, optional
    threshold : float
        The probability above which a row is labelled.
    rounds : int
    """

    def __init__(self, estimator: BaseEstimator | None = None, threshold: float = 0.9, rounds: int = 10) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.rounds = rounds

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        check_number("method.threshold", self.threshold, 0, 0.9999)
        check_number("method.rounds", self.rounds, 1, whole=True)

    def _label(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        estimator = LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "y contains no unlabeled samples")
            training = SelfTrainingClassifier(estimator, threshold=self.threshold, max_iter=self.rounds)
            return training.fit(X, y).transduction_
