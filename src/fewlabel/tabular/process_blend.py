"""Gaussian processes on the kernels of several views, each weighed by how well it explains the labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp, softmax

from fewlabel.core.threads import on_one_thread
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.base import Part
from fewlabel.preprocessing.balance import class_sizes, first_of_each
from fewlabel.tabular.gaussian_process import GaussianProcess, Moments

CHUNK_VALUES = 2**19


@dataclass(eq=False, repr=False)
class ProcessBlend(Part):
    """Weigh a process for each kernel by the mean of two posteriors: by evidence, and by leave-one-out fit.

    Both have closed forms, so no label is held out. Each view has the same prior.

    Attributes
    ----------
    views_, processes_, shares_ : dict
        By the name of each view that was kept: the view, a process for each of its kernels, and their weights.
    advantage_ : float
        How much better the kept views predict left-out labels than the first does, as a tempered log ratio, or 0.
    """

    views: dict[str, Any]
    evidence_temperature: float = 3.0  # for two classes. Few labels make both criteria overconfident.
    left_out_temperature: float = 1.2
    least_share: float = 0.005  # a kernel that earns less is dropped
    max_columns: int = 500  # labelled rows that weigh the kernels. Those that are kept then regress all the labels.
    random_state: int = 0

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the views on all the rows, and a process for each of their kernels. -1 in `y` is unlabelled."""
        is_column = first_of_each(y, self.max_columns)
        others = np.random.default_rng(self.random_state).permutation(np.flatnonzero(~is_column))
        rows = X[np.concatenate([np.flatnonzero(is_column), others])]
        labels = y[is_column]
        with on_one_thread():
            views = {name: self.copy_of(view).fit(rows, len(labels)) for name, view in self.views.items()}
            processes = {
                name: [GaussianProcess().fit(K, labels) for K in view.among_labelled()] for name, view in views.items()
            }
        shares, self.advantage_ = self._weigh(list(processes.values()), n_classes=y.max() + 1)
        self.shares_ = {name: of_view for name, of_view in zip(views, shares, strict=True) if of_view.any()}
        self.views_ = {name: views[name] for name in self.shares_}
        self.processes_ = {name: processes[name] for name in self.shares_}
        known = y != UNLABELED
        if known.sum() > len(labels):
            self._regress_all(X[known], y[known], labels)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the weighted mean of the processes' probabilities, as (rows, classes)."""
        return np.concatenate([self._blend(X[chunk]) for chunk in self._chunks(len(X))])

    def _blend(self, X: np.ndarray) -> Any:
        return sum(share * process.predict_proba(K) for share, process, K in self._kept(X))

    def _weigh(self, processes: list[list[GaussianProcess]], n_classes: int) -> tuple[list[np.ndarray], float]:
        counts = [len(of_view) for of_view in processes]
        log_prior = -np.log(np.repeat(counts, counts))
        starts = np.cumsum(counts)[:-1]
        criteria = np.array([(one.evidence_, one.left_out_fit_) for of_view in processes for one in of_view])
        temperatures = np.array([self.evidence_temperature, self.left_out_temperature]) * np.sqrt(n_classes - 1)
        by_evidence, by_left_out = (criteria / temperatures).T + log_prior
        shares = (softmax(by_evidence) + softmax(by_left_out)) / 2
        shares[shares < min(self.least_share, shares.max())] = 0
        by_view = np.split(shares / shares.sum(), starts)
        fits = np.array([logsumexp(of_view) for of_view in np.split(by_left_out, starts)])
        return by_view, max(float((fits - fits[0]) @ [of_view.sum() for of_view in by_view]), 0.0)

    def _regress_all(self, X: np.ndarray, y: np.ndarray, of_columns: np.ndarray) -> None:
        # The classes keep the proportions for which the processes were calibrated, and no row counts more than once.
        weights = class_sizes(of_columns) / class_sizes(y)
        weights /= weights.max()
        kept = [(process, K, Moments(len(of_columns), len(weights))) for _, process, K in self._kept()]
        for chunk in self._chunks(len(X)):
            for (_, _, moments), (_, _, K) in zip(kept, self._kept(X[chunk]), strict=True):
                moments.add(K, y[chunk], weights[y[chunk]])
        for process, K, moments in kept:
            process.extend(K, moments)

    def _kept(self, X: np.ndarray | None = None) -> Iterator[tuple[float, GaussianProcess, np.ndarray]]:
        """Yield each share above 0, its process, and its kernel's values for these rows or else the labelled ones."""
        for name, view in self.views_.items():
            kernels = view.among_labelled() if X is None else view.kernels(X)
            for share, process, K in zip(self.shares_[name], self.processes_[name], kernels, strict=True):
                if share:
                    yield share, process, K

    def _chunks(self, n_rows: int) -> list[np.ndarray]:
        n_columns = len(next(iter(self.processes_.values()))[0].coef_)
        return np.array_split(np.arange(n_rows), n_rows * n_columns // CHUNK_VALUES + 1)
