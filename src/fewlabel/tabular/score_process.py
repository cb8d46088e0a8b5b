"""One Gaussian process of a score: its evidence, and its posterior mean."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from fewlabel.core.distances import squared_distances
from fewlabel.outcomes.continuous import Response
from fewlabel.parts.base import Part

# Each is a form, and a length as a multiple of the usual distance between two rows.
SMOOTH_KERNELS = (("linear", 1.0), ("matern", 1.0), ("matern", 3.0))
KERNELS = (*SMOOTH_KERNELS, ("laplace", 2.0), ("laplace", 8.0))
# The variances of the signal that are tried: relative to the noise, or of a log hazard ratio where the noise is known.
SIGNAL_TO_NOISE, SIGNAL = np.logspace(-1.5, 3, 19), np.logspace(-1.5, 0.5, 9)


@dataclass(eq=False, repr=False)
class ScoreProcess(Part):
    """A kernel on one view of the rows. Its owner holds the training rows, which several processes share.

    Attributes
    ----------
    distance_ : float
        The usual one between two rows.
    gain_, offset_ : float
        The prior covariance is `gain_` times the kernel, plus `offset_` for the intercept.
    weights_ : ndarray
    """

    view: int
    kernel: tuple[str, float]
    share: float = 1.0

    def weigh(self, X: np.ndarray, response: Response, is_noise_known: bool, temperature: float) -> float:
        """Settle the variance of the signal, and return the log evidence, divided by the temperature."""
        distances = self._distances(X, X)
        self.distance_ = float(np.sqrt(np.square(distances).mean())) or 1.0
        gram, roots = self._of_distances(distances), np.sqrt(response.weights)
        variance = max(gram.diagonal().mean() - gram.mean(), 1e-9)
        eigenvalues, vectors = np.linalg.eigh((gram / variance + 1) * roots * roots[:, None])
        signals = SIGNAL if is_noise_known else SIGNAL_TO_NOISE
        spectra = signals[:, None] * eigenvalues.clip(0) + 1
        misfits = (np.square(vectors.T @ (response.values * roots)) / spectra).sum(axis=1)
        costs = misfits if is_noise_known else len(X) * np.log(misfits + 1e-12)
        evidence = -(np.log(spectra).sum(axis=1) + costs) / (2 * temperature)
        self.offset_ = float(np.exp(softmax(evidence) @ np.log(signals)))
        self.gain_ = self.offset_ / float(variance)
        return float(logsumexp(evidence))

    def fit(self, X: np.ndarray, response: Response) -> np.ndarray:
        """Find the posterior mean, and return it for the training rows."""
        covariance = self._covariance(X, X)
        self.weights_ = solve(covariance + np.diag(1 / response.weights), response.values, assume_a="pos")
        return covariance @ self.weights_

    def scores(self, X: np.ndarray, training: np.ndarray) -> np.ndarray:
        """Return the posterior mean for new rows."""
        return self._covariance(X, training) @ self.weights_

    def _covariance(self, X: np.ndarray, training: np.ndarray) -> np.ndarray:
        return self.gain_ * self._of_distances(self._distances(X, training)) + self.offset_

    def _distances(self, X: np.ndarray, training: np.ndarray) -> np.ndarray:
        """The linear kernel has products in their place."""
        if self.kernel[0] == "linear":
            return X @ training.T
        return (
            cdist(X, training, "cityblock") if self.kernel[0] == "laplace" else np.sqrt(squared_distances(X, training))
        )

    def _of_distances(self, distances: np.ndarray) -> np.ndarray:
        form, length = self.kernel
        scaled = distances / (self.distance_ * length)
        if form == "matern":
            return (1 + np.sqrt(3) * scaled) * np.exp(-np.sqrt(3) * scaled)
        return np.exp(-scaled) if form == "laplace" else scaled
