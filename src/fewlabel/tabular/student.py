"""What a classifier's own predictions on the unlabelled rows can still teach it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from fewlabel.parts.base import Part
from fewlabel.tabular.warps import leading_axes

SHARPNESS = 3  # a blend is less sure than it should be, so its probabilities are raised to this power
TILT_STEPS = 20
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
    softening: float = 2.0  # divides the logits, as inferred labels make the classes look too far apart
    max_axes: int = 256

    def fit(self, X: np.ndarray, shares: np.ndarray) -> Self:
        axes, centre = leading_axes(X, self.max_axes), X.mean(axis=0)
        rows, sizes = (X - centre) @ axes, shares.sum(axis=0)
        n_rows, n_axes = rows.shape
        means = shares.T @ rows / sizes[:, None]
        within = (rows.T @ rows - (means.T * sizes) @ means) / n_rows
        shrinkage = n_axes / (n_axes + n_rows)
        ridge = shrinkage * within.trace() / n_axes + self.floor * (rows.var(axis=0).mean() or 1)
        directions = np.linalg.solve((1 - shrinkage) * within + ridge * np.eye(n_axes), means.T) / self.softening
        self.coef_ = axes @ directions
        self.intercept_ = -(means.T * directions).sum(axis=0) / 2 - centre @ self.coef_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(X @ self.coef_ + self.intercept_, axis=1)


def sharpened(probabilities: np.ndarray) -> np.ndarray:
    """
    >>> sharpened(np.array([[0.6, 0.2, 0.2]])).round(2)
    array([[0.93, 0.03, 0.03]])
    """
    raised = probabilities**SHARPNESS
    return raised / raised.sum(axis=1, keepdims=True)


def tilt_to_proportions(probabilities: np.ndarray, sizes: np.ndarray, most: float) -> np.ndarray:
    """Return factors on the classes that bring their shares of these rows nearer to those of the labels, `sizes`.

    The probabilities weigh the classes equally. Labels need not be drawn at random, so the log factors are at most
    `most`, and fade where the two sets of shares differ by more than chance explains.
    """
    wanted, sharp = sizes / sizes.sum(), sharpened(probabilities)

    def shares(log_factors: np.ndarray) -> np.ndarray:
        priors = wanted * np.exp(SHARPNESS * log_factors)
        return (priors * ((1 / (sharp @ priors)) @ sharp) / len(sharp)).clip(1e-12)

    log_factors = np.zeros(len(sizes))
    untilted = shares(log_factors)
    chi_square = sizes.sum() * ((wanted - untilted) ** 2 / untilted).sum() / (len(sizes) - 1)
    for _ in range(TILT_STEPS):
        log_factors += np.log(wanted / shares(log_factors)) / SHARPNESS
        log_factors -= log_factors.mean()
    return np.exp(log_factors.clip(-most, most) * np.exp(-chi_square / TOLERATED_CHI_SQUARE))
