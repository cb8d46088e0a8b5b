"""`auto` for rows: the labels themselves say how far the shape of the unlabelled rows is to be trusted."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import helmert
from scipy.special import log_softmax, logsumexp, softmax
from sklearn.base import BaseEstimator

from fewlabel.data.labels import UNLABELED
from fewlabel.tabular.base import RowClassifier
from fewlabel.tabular.committee import Committee, first_of_each
from fewlabel.tabular.kernels import ComponentView, GraphView, PlainView
from fewlabel.tabular.svm import fit_temperature

NOISE = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10])  # the variances that a process averages over
MAX_LABELLED = 500  # that the Gaussian processes use; the supervised ensemble uses all
MAX_ROWS = 5000  # that the views are fitted on
CHUNK_VALUES = 2**19
VIEWS: dict[str, Any] = {"features": PlainView, "principal components": ComponentView, "neighbour graph": GraphView}


class GaussianProcess(BaseEstimator):
    """Regression of centred one-hot labels on a kernel matrix, with its evidence and leave-one-out fit in closed form.

    Centring the labels makes the most probable class the one that is best for balanced accuracy.
    """

    def fit(self, K: np.ndarray, y: np.ndarray) -> Self:
        n, k = len(y), y.max() + 1
        Y = np.eye(k)[y] - np.bincount(y) / n
        contrasts = helmert(n).T  # the directions orthogonal to a constant, which the intercept takes
        spectrum, rotation = np.linalg.eigh(contrasts.T @ K @ contrasts)
        scale = max(spectrum.sum() / n, 1e-12)
        V = contrasts @ rotation
        variances = spectrum.clip(0) / scale + NOISE[:, None]  # (noise, n - 1)
        Z = V.T @ Y
        evidence = (
            -(k - 1) / 2 * (np.log(variances).sum(axis=1) + (n - 1) * np.log((Z**2).sum(axis=1) @ (1 / variances).T))
        )
        weights = softmax(evidence)
        duals = V @ (Z / variances[:, :, None])  # (noise, n, k)
        left_out = Y - np.tensordot(weights, duals / ((1 / variances) @ (V**2).T)[:, :, None], 1)
        gain = 4 / fit_temperature(4 * left_out, y)
        self.coef_ = gain * np.tensordot(weights, duals, 1) / scale
        self.intercept_ = -K.mean(axis=0) @ self.coef_
        self.evidence_ = float(logsumexp(evidence))
        self.left_out_fit_ = float(log_softmax(gain * left_out, axis=1)[np.arange(n), y] @ (n / k / np.bincount(y)[y]))
        return self

    def predict_proba(self, K: np.ndarray) -> np.ndarray:
        return softmax(K @ self.coef_ + self.intercept_, axis=1)


class AutoRows(RowClassifier):
    """Blend a supervised ensemble with Gaussian processes whose kernels count as far as they explain the labels.

    If the kernels that the unlabelled rows shaped earn less than half of the weight, they are dropped.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, codes = self._prepare(X, y)
        known = codes != UNLABELED
        self.ensemble_ = Committee(random_state=self.random_state).fit(rows[known], codes[known])
        chosen = first_of_each(codes, MAX_LABELLED)
        others = np.random.default_rng(self.random_state).permutation(np.flatnonzero(~chosen))
        nodes = rows[np.concatenate([np.flatnonzero(chosen), others])[:MAX_ROWS]]
        names = ["features"] if known.all() else list(VIEWS)
        self.views_: dict[str, Any] = {name: VIEWS[name]().fit(nodes, int(chosen.sum())) for name in names}
        self.processes_ = {
            name: [GaussianProcess().fit(K, codes[chosen]) for K in view.among_labelled()]
            for name, view in self.views_.items()
        }
        self.shares_ = self._weigh()
        trust = 1 - self.shares_["features"].sum()
        if trust < 0.5:
            self.views_, self.processes_ = ({"features": part["features"]} for part in (self.views_, self.processes_))  # type: ignore[assignment]
            self.shares_, trust = self._weigh(), 0.0
        self.blend_ = float((0.35 + 0.35 * trust) * chosen.sum() / known.sum())
        self.notes_ = [] if known.all() else [self._choice()]
        return self

    def _weigh(self) -> dict[str, np.ndarray]:
        """Give each view an equal prior. Both criteria are tempered, since few labels make them overconfident."""
        processes = [(process, len(same)) for same in self.processes_.values() for process in same]
        evidence, fit, size = np.array([(p.evidence_, p.left_out_fit_, size) for p, size in processes]).T
        weights = (softmax(evidence / 3 - np.log(size)) + softmax(fit / 2 - np.log(size))) / 2
        ends = np.cumsum([len(same) for same in self.processes_.values()])
        return dict(zip(self.processes_, np.split(weights, ends[:-1]), strict=True))

    def _choice(self) -> str:
        if len(self.views_) == 1:
            return (
                "auto fell back to its supervised blend: the shape of the unlabelled data did not explain the labels."
            )
        best = max(list(self.shares_)[1:], key=lambda name: self.shares_[name].sum())
        return (
            f"auto blended its supervised ensemble with kernels shaped by the unlabelled data, chiefly by their {best}."
        )

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        chunks = np.array_split(X, len(X) * len(self.processes_["features"][0].coef_) // CHUNK_VALUES + 1)
        averaged = [
            sum(
                share * process.predict_proba(K)
                for name, view in self.views_.items()
                for share, process, K in zip(
                    self.shares_[name], self.processes_[name], view.kernels(chunk), strict=True
                )
            )
            for chunk in chunks
        ]
        return self.blend_ * np.concatenate(averaged) + (1 - self.blend_) * self.ensemble_.predict_proba(X)
