"""Temperature scaling: making a method's class probabilities mean what they say, from its held-out predictions.

With few labels only two parameters can be fitted. The *prior correction* divides the probabilities by a power of the
labelled classes' sizes, for a method that has learnt those. The *inverse temperature* then multiplies the log odds.
The result holds for classes that are equally common.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from fewlabel.records.held_out import HeldOut

PRIOR_POWERS = (0.0, 0.5, 1.0)  # the prior corrections that are tried
CORRECTION_PENALTY = 2.0  # the log likelihood that a correction must gain, since it changes which class is predicted
LOG_INVERSE_TEMPERATURES = np.linspace(-3, 3, 25)  # the values that are averaged over
LOG_PRIOR = -((LOG_INVERSE_TEMPERATURES / 1.25) ** 2) / 2  # of each: normal, with a standard deviation of 1.25
MAX_VALUES = 4000  # probabilities that the likelihood is summed over, unless a class would then have too few rows
LEAST_ROWS = 50
FOLDS = 10  # of subjects, each of which is calibrated from the others


class TemperatureScaling(NamedTuple):
    """A fitted prior correction and temperature."""

    offsets: np.ndarray  # (n_classes,) added to the log probabilities
    inverse_temperature: float

    def balanced(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the probabilities if all classes were equally common."""
        return softmax(self.inverse_temperature * _log_odds(probabilities, self.offsets), axis=1)


class Calibrator:
    """Weighs each prior correction and temperature by how well it explains the held-out labels.

    All classes count equally in that. `shares` has their shares among the held-out cases.
    """

    def __init__(self, held_out: HeldOut) -> None:
        self.held_out = held_out
        k = held_out.outcome.n_outputs
        sizes = np.bincount(held_out.y, held_out.row_weights, k).clip(0.5)
        self.shares: np.ndarray = sizes / sizes.sum()
        powers = PRIOR_POWERS if np.ptp(sizes) > 1.5 else PRIOR_POWERS[:1]
        self._offsets = [-power * np.log(self.shares) for power in powers]
        self._folds = held_out.units[-1][held_out.examples] % FOLDS

        rows = spread_over_classes(held_out.y, max(MAX_VALUES // k**2, LEAST_ROWS))
        y, n_subjects = held_out.y[rows], held_out.subjects.max() + 1
        # As in Platt's scaling, labels are doubted a little, so that a flawless record does not lead to certainty.
        targets = np.where(np.eye(k)[:, y], n_subjects + 1, 1 / (k - 1)) / (n_subjects + 2)  # (k, rows)
        weights = np.eye(FOLDS)[self._folds[rows]] * (n_subjects / k / np.bincount(y)[y])[:, None]
        of_rows = [_log_likelihoods(_log_odds(held_out.predictions[rows], one).T, targets) for one in self._offsets]
        self._log_likelihoods = np.array(of_rows) @ weights  # (corrections, temperatures, folds)

    def fitted(self, without: int | None = None) -> TemperatureScaling:
        """Return the best correction with its posterior mean temperature, from all the folds or all but one."""
        log_posterior = self._log_likelihoods[:, :, np.arange(FOLDS) != without].sum(axis=2) + LOG_PRIOR
        merits = log_posterior.max(axis=1)
        merits[1:] -= CORRECTION_PENALTY
        best = int(merits.argmax())
        inverse_temperature = np.exp(softmax(log_posterior[best]) @ LOG_INVERSE_TEMPERATURES)
        return TemperatureScaling(self._offsets[best], float(inverse_temperature))

    def cross_fitted(self) -> np.ndarray:
        """Return each row's balanced probabilities, from a scaling that its subject had no part in."""
        balanced = np.empty(self.held_out.predictions.shape)
        for fold in np.unique(self._folds):
            inside = self._folds == fold
            balanced[inside] = self.fitted(without=fold).balanced(self.held_out.predictions[inside])
        return balanced


def _log_odds(probabilities: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return those against the leading class. Large ones are squashed: a network's 1e-9 says little more than 1e-4."""
    logs = np.log(probabilities.astype(np.float64).clip(1e-12)) + offsets
    return np.arcsinh(logs - logs.max(axis=1, keepdims=True))


def _log_likelihoods(log_odds: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return (temperatures, rows), given (classes, rows)."""
    logits = np.exp(LOG_INVERSE_TEMPERATURES)[:, None, None] * log_odds
    return (logits * targets).sum(axis=1) - np.log(np.exp(logits).sum(axis=1))


def spread_over_classes(y: np.ndarray, each: int) -> np.ndarray:
    """Return at most `each` rows of each class."""
    rng = np.random.default_rng(0)
    return np.concatenate([rng.permutation(np.flatnonzero(y == code))[:each] for code in np.unique(y)])
