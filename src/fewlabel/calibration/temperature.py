"""Making a method's probabilities mean what they say, from its held-out predictions.

Sixty labels can bear two numbers. The *lean* says how much of the labelled classes' sizes the method has learnt, which
is divided out. The *sharpness* then scales the log odds. The result holds for classes that are equally common.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from fewlabel.records.held_out import HeldOut

LEANS = (0.0, 0.5, 1.0)
LEAN_PRICE = 2.0  # the log likelihood that a lean must gain, since it changes which class is predicted
LOG_SHARPNESS = np.linspace(-3, 3, 25)  # the values that are averaged over
PRIOR_SD = 1.25  # of the log sharpness
MAX_VALUES = 4000  # probabilities that the likelihood is summed over, unless a class would then have too few rows
LEAST_ROWS = 50
PARTS = 10  # each is calibrated from the others


class Calibration(NamedTuple):
    offsets: np.ndarray  # (n_classes,) added to the log probabilities
    sharpness: float

    def balanced(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the probabilities if all classes were equally common."""
        return softmax(self.sharpness * _log_odds(probabilities, self.offsets), axis=1)


class Calibrator:
    """Weighs each lean and sharpness by how well it explains the held-out labels, with all classes counting equally."""

    def __init__(self, held_out: HeldOut) -> None:
        self.held_out, k = held_out, held_out.outcome.n_outputs
        sizes = np.bincount(held_out.y, held_out.row_weights, k).clip(0.5)
        self.shares: np.ndarray = sizes / sizes.sum()
        self._offsets = [-lean * np.log(self.shares) for lean in (LEANS if np.ptp(sizes) > 1.5 else LEANS[:1])]
        self._parts = held_out.units[-1][held_out.examples] % PARTS

        rows = spread_over_classes(held_out.y, max(MAX_VALUES // k**2, LEAST_ROWS))
        y, n_subjects = held_out.y[rows], held_out.subjects.max() + 1
        # As in Platt's scaling, labels are doubted a little, so that a flawless record does not lead to certainty.
        targets = np.where(np.eye(k)[:, y], n_subjects + 1, 1 / (k - 1)) / (n_subjects + 2)  # (k, rows)
        weights = np.eye(PARTS)[self._parts[rows]] * (n_subjects / k / np.bincount(y)[y])[:, None]
        fits = [_log_likelihoods(_log_odds(held_out.predictions[rows], one).T, targets) for one in self._offsets]
        self._fits = np.array(fits) @ weights  # (leans, sharpnesses, parts)

    def fitted(self, without: int | None = None) -> Calibration:
        """Return the calibration from all the parts, or all but one."""
        fits = self._fits[:, :, np.arange(PARTS) != without].sum(axis=2) - (LOG_SHARPNESS / PRIOR_SD) ** 2 / 2
        lean = int(np.argmax(fits.max(axis=1) - LEAN_PRICE * (np.arange(len(fits)) > 0)))
        return Calibration(self._offsets[lean], float(np.exp(softmax(fits[lean]) @ LOG_SHARPNESS)))

    def cross_fitted(self) -> np.ndarray:
        """Return each row's balanced probabilities, from a calibration that its subject had no part in."""
        balanced = np.empty(self.held_out.predictions.shape)
        for part in np.unique(self._parts):
            inside = self._parts == part
            balanced[inside] = self.fitted(without=part).balanced(self.held_out.predictions[inside])
        return balanced


def _log_odds(probabilities: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return those against the leading class. Large ones are squashed: a network's 1e-9 says little more than 1e-4."""
    logs = np.log(probabilities.astype(np.float64).clip(1e-12)) + offsets
    return np.arcsinh(logs - logs.max(axis=1, keepdims=True))


def _log_likelihoods(log_odds: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return (sharpnesses, rows), given (classes, rows)."""
    logits = np.exp(LOG_SHARPNESS)[:, None, None] * log_odds
    return (logits * targets).sum(axis=1) - np.log(np.exp(logits).sum(axis=1))


def spread_over_classes(y: np.ndarray, each: int) -> np.ndarray:
    """Return at most `each` rows of each class."""
    rng = np.random.default_rng(0)
    return np.concatenate([rng.permutation(np.flatnonzero(y == code))[:each] for code in np.unique(y)])
