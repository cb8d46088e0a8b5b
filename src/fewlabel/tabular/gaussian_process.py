"""Classification by Gaussian process regression, whose evidence and leave-one-out fit have closed forms."""

from typing import Self

import numpy as np
from scipy.linalg import helmert, pinvh
from scipy.special import log_softmax, logsumexp, softmax

from fewlabel.parts.base import Part
from fewlabel.tabular.logits import fit_temperature

NOISE = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10])  # the variances that a process averages over, relative to its own
USUAL_GAIN = 4  # from regressed labels to logits, before calibration


class GaussianProcess(Part):
    """Regression of centred one-hot labels on a kernel matrix, averaged over levels of noise by their evidence.

    Centring the labels makes the most probable class the one that is best for balanced accuracy.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        The logits are `K @ coef_ + intercept_`, for a kernel matrix of shape (rows, labelled rows).
    gain_, noise_ : float
        The factor from regressed labels to logits, and the noise's variance in the kernel's units.
    evidence_ : float
        The log marginal likelihood of the labels, up to a constant.
    left_out_fit_ : float
        The log likelihood of each label when it is left out, summed with all classes weighed equally.
    """

    def fit(self, K: np.ndarray, y: np.ndarray) -> Self:
        """Fit on the kernel matrix among the labelled rows, and their class codes."""
        sizes = np.bincount(y)
        n_rows, n_classes = len(y), len(sizes)
        targets = np.eye(n_classes)[y] - sizes / n_rows
        basis, spectrum = _centred_eigenbasis(K)
        scale = max(spectrum.sum() / n_rows, 1e-12)
        variances = spectrum.clip(0) / scale + NOISE[:, None]  # (noise, n_rows - 1), along each direction of the basis
        coordinates = basis.T @ targets  # (n_rows - 1, n_classes)

        evidence = _log_evidence(coordinates, variances)
        noise_weights = softmax(evidence)
        duals = basis @ (coordinates / variances[:, :, None])  # (noise, n_rows, n_classes): (K + noise I)⁻¹ targets
        precisions = (1 / variances) @ (basis**2).T  # (noise, n_rows): the diagonal of that inverse
        left_out = targets - np.tensordot(noise_weights, duals / precisions[:, :, None], 1)
        gain = USUAL_GAIN / fit_temperature(USUAL_GAIN * left_out, y)

        self.coef_ = gain * np.tensordot(noise_weights, duals, 1) / scale
        self.intercept_ = -K.mean(axis=0) @ self.coef_
        self.gain_ = gain
        self.noise_ = float(scale * np.exp(noise_weights @ np.log(NOISE)))
        self.evidence_ = float(logsumexp(evidence))
        log_likelihoods = log_softmax(gain * left_out, axis=1)[np.arange(n_rows), y]
        self.left_out_fit_ = float(log_likelihoods @ (n_rows / n_classes / sizes[y]))
        return self

    def extend(self, K: np.ndarray, moments: "Moments") -> None:
        """Regress more labels on the same columns, with the noise and gain that were found. `K` is as in `fit`."""
        mean_kernel, mean_label = moments.kernel / moments.weight, moments.label / moments.weight
        scatter = moments.kernel_kernel - np.outer(moments.kernel, mean_kernel)
        covariance = moments.kernel_label - np.outer(moments.kernel, mean_label)
        self.coef_ = self.gain_ * pinvh(scatter + self.noise_ * K) @ covariance
        self.intercept_ = -mean_kernel @ self.coef_

    def predict_proba(self, K: np.ndarray) -> np.ndarray:
        """Return probabilities, given the kernel's values between new rows and the labelled ones."""
        return softmax(K @ self.coef_ + self.intercept_, axis=1)


class Moments:
    """Weighted sums, over rows, of a kernel's values, one-hot labels and their products."""

    def __init__(self, n_columns: int, n_classes: int) -> None:
        self.weight, self.kernel, self.label = 0.0, np.zeros(n_columns), np.zeros(n_classes)
        self.kernel_kernel, self.kernel_label = np.zeros((n_columns, n_columns)), np.zeros((n_columns, n_classes))

    def add(self, K: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """Add some rows' kernel values and class codes to the sums."""
        labels = np.eye(len(self.label))[y] * weights[:, None]
        rooted = K * np.sqrt(weights)[:, None]
        self.weight += weights.sum()
        self.kernel += weights @ K
        self.label += labels.sum(axis=0)
        self.kernel_kernel += rooted.T @ rooted
        self.kernel_label += K.T @ labels


def _centred_eigenbasis(K: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return K's eigenvectors and eigenvalues among the directions orthogonal to a constant, the intercept's part."""
    contrasts = helmert(len(K)).T
    spectrum, rotation = np.linalg.eigh(contrasts.T @ K @ contrasts)
    return contrasts @ rotation, spectrum


def _log_evidence(coordinates: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the log marginal likelihood at each level of noise, with the signal's amplitude at its best."""
    n_directions, n_classes = coordinates.shape
    log_determinant = np.log(variances).sum(axis=1)
    misfit = (coordinates**2).sum(axis=1) @ (1 / variances).T
    return -(n_classes - 1) / 2 * (log_determinant + n_directions * np.log(misfit))
