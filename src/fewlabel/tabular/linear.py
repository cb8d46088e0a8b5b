"""Ridge regression and Cox's, and their kernel forms: what `linear` and `svm` are for a number and for survival."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVR

from fewlabel.checks import check_choice, check_number
from fewlabel.methods.continuous import ScoreLearner
from fewlabel.outcomes.continuous import Continuous
from fewlabel.outcomes.hazards import cox_coefficients
from fewlabel.outcomes.survival import Survival

RIDGE_PENALTIES = np.logspace(-2, 5, 29)
MAX_CENTRES = 500
KERNEL_PENALTY = 3.0  # of a kernel Cox model with C = 1
BLOCK = 2000


@dataclass(eq=False, repr=False)
class Linear(ScoreLearner):
    """Ridge regression for a number, and Cox's with a ridge penalty for survival.

    Parameters
    ----------
    penalty : float or None
        On the squared coefficients. For a number, None chooses it by leaving each label out. For survival, None is 10
        plus twice the rows' total variance, since a choice from few events does worse than that.
    """

    penalty: float | None = None

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        check_number("classifier.penalty", self.penalty, 1e-12, optional=True)

    def fit(self, X: np.ndarray, y: np.ndarray, outcome: Continuous) -> Self:
        """Fit on the labelled rows."""
        rows, labels = X[outcome.known(y)].astype(float), y[outcome.known(y)]
        centre = rows.mean(axis=0)
        if isinstance(outcome, Survival):
            self.weights_ = cox_coefficients(rows - centre, labels, self.penalty or 10 + 2 * rows.var(axis=0).sum())
        else:
            ridge = RidgeCV(RIDGE_PENALTIES if self.penalty is None else [self.penalty])
            self.weights_ = ridge.fit(rows, outcome.working_response(labels).values).coef_
        self.intercept_ = float(-centre @ self.weights_)
        return self

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return each row's score."""
        return X @ self.weights_ + self.intercept_


@dataclass(eq=False, repr=False)
class KernelMachine(ScoreLearner):
    """Support vector regression of a standardised number, and for survival Cox's model on a kernel's features.

    Parameters
    ----------
    kernel : {"rbf", "linear", "poly", "sigmoid"}
    C : float
        The inverse of the penalty's strength.
    gamma : float or "scale"
        As scikit-learn's.
    random_state : int
    """

    kernel: str = "rbf"
    C: float = 1.0
    gamma: float | str = "scale"
    random_state: int = 0

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        check_choice("classifier.kernel", self.kernel, ("rbf", "linear", "poly", "sigmoid"))
        check_number("classifier.C", self.C, 1e-12)
        if self.gamma != "scale":
            check_number("classifier.gamma", self.gamma, 1e-12)

    def fit(self, X: np.ndarray, y: np.ndarray, outcome: Continuous) -> Self:
        """Fit on the labelled rows, and keep those on which the kernel is centred."""
        rows, labels = X[outcome.known(y)].astype(float), y[outcome.known(y)]
        self.gamma_ = 1 / (rows.shape[1] * (rows.var() or 1)) if self.gamma == "scale" else float(self.gamma)
        if not isinstance(outcome, Survival):
            machine = SVR(kernel=self.kernel, C=self.C, gamma=self.gamma_)
            machine.fit(rows, outcome.working_response(labels).values)
            self.centres_, self.weights_ = machine.support_vectors_, machine.dual_coef_[0]
            self.intercept_ = float(machine.intercept_[0])
            return self
        mapping = Nystroem(self.kernel, gamma=self.gamma_, coef0=0, random_state=self.random_state)
        features = mapping.set_params(n_components=min(MAX_CENTRES, len(rows))).fit_transform(rows)
        centre, size = features.mean(axis=0), features.var(axis=0).sum() or 1
        coefficients = cox_coefficients(features - centre, labels, KERNEL_PENALTY * size / self.C)
        self.centres_, self.weights_ = mapping.components_, mapping.normalization_.T @ coefficients
        self.intercept_ = float(-centre @ coefficients)
        return self

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return each row's score."""
        if not len(self.centres_):
            return np.full(len(X), self.intercept_)
        settings = {"metric": self.kernel, "filter_params": True, "gamma": self.gamma_, "coef0": 0}
        blocks = np.array_split(X.astype(float), len(X) // BLOCK + 1)
        return (
            np.concatenate([pairwise_kernels(rows, self.centres_, **settings) @ self.weights_ for rows in blocks])
            + self.intercept_
        )
