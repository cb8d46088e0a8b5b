"""Learning from a classifier's predictions on the unlabelled rows: a student, and a correction of the prior."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from fewlabel.parts.base import Part, StoredPart
from fewlabel.tabular.warps import leading_axes

POWER = 3  # a blend is less sure than it should be, so its probabilities are raised to this power
CORRECTION_STEPS = 20
TOLERATED_CHI_SQUARE = 6  # for each degree of freedom


@dataclass(eq=False, repr=False)
class SoftDiscriminant(Part):
    """Linear discriminant analysis from each row's shares of the classes. It weighs the classes equally.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        The logits are `X @ coef_ + intercept_`.
    """

    floor: float = 0.03  # added to each variance, relative to the features' mean one
    temperature: float = 2.0  # divides the logits, as inferred labels make the classes look too far apart
    max_axes: int = 256

    @classmethod
    def migrate(cls, stored: StoredPart) -> None:
        """Rename the setting that older models hold."""
        stored.rename("softening", "temperature")

    def fit(self, X: np.ndarray, shares: np.ndarray) -> Self:
        """Fit on soft labels: `shares` has a row for each of X, which sums to 1."""
        axes, centre = leading_axes(X, self.max_axes), X.mean(axis=0)
        rows, sizes = (X - centre) @ axes, shares.sum(axis=0)
        n_rows, n_axes = rows.shape
        means = shares.T @ rows / sizes[:, None]
        within = (rows.T @ rows - (means.T * sizes) @ means) / n_rows
        shrinkage = n_axes / (n_axes + n_rows)
        ridge = shrinkage * within.trace() / n_axes + self.floor * (rows.var(axis=0).mean() or 1)
        directions = np.linalg.solve((1 - shrinkage) * within + ridge * np.eye(n_axes), means.T) / self.temperature
        self.coef_ = axes @ directions
        self.intercept_ = -(means.T * directions).sum(axis=0) / 2 - centre @ self.coef_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return each row's probabilities, as (rows, classes)."""
        return softmax(X @ self.coef_ + self.intercept_, axis=1)


def sharpened(probabilities: np.ndarray) -> np.ndarray:
    """Move probabilities towards the most probable class.

    >>> sharpened(np.array([[0.6, 0.2, 0.2]])).round(2)
    array([[0.93, 0.03, 0.03]])
    """
    raised = probabilities**POWER
    return raised / raised.sum(axis=1, keepdims=True)


def prior_correction(probabilities: np.ndarray, sizes: np.ndarray, most: float) -> np.ndarray:
    """Return factors on the classes that bring their shares of these rows nearer to those of the labels, `sizes`.

    The probabilities weigh the classes equally. Labels need not be drawn at random, so the log factors are at most
    `most`, and fade where the two sets of shares differ by more than chance explains.
    """
    wanted, sharp = sizes / sizes.sum(), sharpened(probabilities)

    def shares(log_factors: np.ndarray) -> np.ndarray:
        priors = wanted * np.exp(POWER * log_factors)
        return (priors * ((1 / (sharp @ priors)) @ sharp) / len(sharp)).clip(1e-12)

    log_factors = np.zeros(len(sizes))
    uncorrected = shares(log_factors)
    chi_square = sizes.sum() * ((wanted - uncorrected) ** 2 / uncorrected).sum() / (len(sizes) - 1)
    for _ in range(CORRECTION_STEPS):
        log_factors += np.log(wanted / shares(log_factors)) / POWER
        log_factors -= log_factors.mean()
    return np.exp(log_factors.clip(-most, most) * np.exp(-chi_square / TOLERATED_CHI_SQUARE))
