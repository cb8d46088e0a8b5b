"""A view in which rows are alike if a Gaussian mixture of all the rows puts them into the same components."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from fewlabel.parts.base import Part, StoredPart
from fewlabel.tabular.warps import leading_axes

ROWS_PER_COMPONENT = 10  # at least


@dataclass(eq=False, repr=False)
class MixtureView(Part):
    """A kernel for each mixture, and their sum: the Bhattacharyya coefficient of two rows' memberships.

    Attributes
    ----------
    axes_ : ndarray or None
        The principal axes on which the mixtures lie, if there are more features than `max_axes`.
    mixtures_ : list of tuple
        Each mixture's log weights, means, and Cholesky factors of its precisions.
    """

    sizes: tuple[int, ...] = (2, 4, 8, 16)  # the components of each mixture
    covariance: str = "full"  # or "diag"
    max_axes: int = 16
    floor: float = 0.02  # added to each variance, relative to the features' mean one
    temperature: float = 2.0  # divides the log memberships, which are overconfident
    steps: int = 10  # of EM on the first `sample` rows. One step on all the rows follows.
    sample: int = 3000

    @classmethod
    def migrate(cls, stored: StoredPart) -> None:
        """Rename the setting that older models hold."""
        stored.rename("softening", "temperature")

    def fit(self, X: np.ndarray, n_labelled: int) -> Self:
        """Fit the mixtures to all the rows, and keep the memberships of the labelled ones, which come first."""
        self.axes_ = leading_axes(X, self.max_axes) if X.shape[1] > self.max_axes else None
        rows = self._projected(X)
        sizes = sorted({min(size, max(len(X) // ROWS_PER_COMPONENT, 2)) for size in self.sizes})
        self.mixtures_ = [self._fit_mixture(rows, size) for size in sizes]
        self.labelled_ = self._memberships(X[:n_labelled])
        return self

    def among_labelled(self) -> list[np.ndarray]:
        """Return each kernel's matrix among the labelled rows."""
        return self._overlaps(self.labelled_)

    def kernels(self, X: np.ndarray) -> list[np.ndarray]:
        """Return each kernel's values between these rows and the labelled ones."""
        return self._overlaps(self._memberships(X))

    def _fit_mixture(self, rows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mixture = GaussianMixture(
            size,
            covariance_type=self.covariance,
            reg_covar=self.floor * (rows.var(axis=0).mean() or 1),
            max_iter=self.steps,
            init_params="k-means++",
            warm_start=True,
            random_state=size,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(rows[: self.sample])
            if len(rows) > self.sample:
                mixture.set_params(max_iter=1).fit(rows)
        return np.log(mixture.weights_), mixture.means_, mixture.precisions_cholesky_

    def _projected(self, X: np.ndarray) -> np.ndarray:
        return X if self.axes_ is None else X @ self.axes_

    def _memberships(self, X: np.ndarray) -> list[np.ndarray]:
        rows = self._projected(X)
        found = []
        for log_weights, means, factors in self.mixtures_:
            densities = np.column_stack([_log_density(rows, *one) for one in zip(means, factors, strict=True)])
            found.append(softmax((densities + log_weights) / self.temperature, axis=1))
        return found

    def _overlaps(self, memberships: list[np.ndarray]) -> list[np.ndarray]:
        each = [np.sqrt(new) @ np.sqrt(old).T for new, old in zip(memberships, self.labelled_, strict=True)]
        return [*each, np.sum(each, axis=0)]


def _log_density(rows: np.ndarray, mean: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Return a Gaussian's log density, up to a constant. `factor` is a triangular matrix, or just its diagonal."""
    is_diagonal = factor.ndim == 1
    whitened = (rows - mean) * factor if is_diagonal else (rows - mean) @ factor
    return np.log(factor if is_diagonal else factor.diagonal()).sum() - np.einsum("ij,ij->i", whitened, whitened) / 2
