"""`auto` for rows: the labels themselves say how far the shape of the unlabelled rows is to be trusted."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from fewlabel.data.labels import UNLABELED
from fewlabel.tabular.base import RowClassifier
from fewlabel.tabular.committee import Committee, first_of_each
from fewlabel.tabular.gaussian_process import GaussianProcess
from fewlabel.tabular.kernels import ComponentView, GraphView, PlainView

MAX_LABELLED = 500  # that the Gaussian processes use; the supervised ensemble uses all
MAX_ROWS = 5000  # that the views are fitted on
CHUNK_VALUES = 2**19
PLAIN = "features"  # the view that owes nothing to the unlabelled rows
VIEWS: dict[str, Any] = {PLAIN: PlainView, "principal components": ComponentView, "neighbour graph": GraphView}
LEAST_TRUST = 0.5  # the share of the weight that the other views must earn to be kept
LEAST_BLEND, TRUSTED_BLEND = 0.35, 0.35  # the processes' part of a prediction, and what full trust adds to it
EVIDENCE_TEMPERATURE, LEFT_OUT_TEMPERATURE = 3, 2  # few labels make both criteria overconfident


class AutoRows(RowClassifier):
    """Blend a supervised ensemble with Gaussian processes whose kernels count as far as they explain the labels.

    If the kernels that the unlabelled rows shaped earn less than half of the weight, they are dropped.

    Parameters
    ----------
    random_state : int

    Attributes
    ----------
    ensemble_ : Committee
        Fitted on the labelled rows alone.
    views_, processes_, shares_ : dict
        By the name of each view that was kept: the view, a process for each of its kernels, and their weights.
    blend_ : float
        The processes' part of a prediction.
    notes_ : list of str
        What was chosen.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, codes = self._prepare(X, y)
        known = codes != UNLABELED
        self.ensemble_ = Committee(random_state=self.random_state).fit(rows[known], codes[known])
        regressed = first_of_each(codes, MAX_LABELLED)
        self._fit_processes([PLAIN] if known.all() else list(VIEWS), rows, codes, regressed)
        trust = 1 - self.shares_[PLAIN].sum()
        if trust < LEAST_TRUST:
            self._keep_plain_view()
            trust = 0.0
        self.blend_ = float((LEAST_BLEND + TRUSTED_BLEND * trust) * regressed.sum() / known.sum())
        self.notes_ = [] if known.all() else [self._choice()]
        return self

    def _fit_processes(self, names: list[str], X: np.ndarray, y: np.ndarray, regressed: np.ndarray) -> None:
        others = np.random.default_rng(self.random_state).permutation(np.flatnonzero(~regressed))
        nodes = X[np.concatenate([np.flatnonzero(regressed), others])[:MAX_ROWS]]
        self.views_: dict[str, Any] = {name: VIEWS[name]().fit(nodes, int(regressed.sum())) for name in names}
        self.processes_ = {
            name: [GaussianProcess().fit(K, y[regressed]) for K in view.among_labelled()]
            for name, view in self.views_.items()
        }
        self.shares_ = _shares(self.processes_)

    def _keep_plain_view(self) -> None:
        self.views_ = {PLAIN: self.views_[PLAIN]}
        self.processes_ = {PLAIN: self.processes_[PLAIN]}
        self.shares_ = _shares(self.processes_)

    def _choice(self) -> str:
        shaped = {name: shares.sum() for name, shares in self.shares_.items() if name != PLAIN}
        if not shaped:
            return (
                "auto fell back to its supervised blend: the shape of the unlabelled data did not explain the labels."
            )
        best = max(shaped, key=shaped.__getitem__)
        return (
            f"auto blended its supervised ensemble with kernels shaped by the unlabelled data, chiefly by their {best}."
        )

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        n_regressed = len(self.processes_[PLAIN][0].coef_)
        chunks = np.array_split(X, len(X) * n_regressed // CHUNK_VALUES + 1)
        by_processes = np.concatenate([self._mean_of_processes(chunk) for chunk in chunks])
        return self.blend_ * by_processes + (1 - self.blend_) * self.ensemble_.predict_proba(X)

    def _mean_of_processes(self, X: np.ndarray) -> np.ndarray:
        mean = np.zeros((len(X), len(self.classes_)))
        for name, view in self.views_.items():
            for share, process, K in zip(self.shares_[name], self.processes_[name], view.kernels(X), strict=True):
                mean += share * process.predict_proba(K)
        return mean


def _shares(processes: dict[str, list[GaussianProcess]]) -> dict[str, np.ndarray]:
    """Weigh all processes by the mean of two posteriors, under a prior that is equal for each view."""
    counts = [len(of_view) for of_view in processes.values()]
    log_prior = -np.log(np.repeat(counts, counts))
    every = [process for of_view in processes.values() for process in of_view]
    by_evidence = softmax(np.array([process.evidence_ for process in every]) / EVIDENCE_TEMPERATURE + log_prior)
    by_left_out = softmax(np.array([process.left_out_fit_ for process in every]) / LEFT_OUT_TEMPERATURE + log_prior)
    return dict(zip(processes, np.split((by_evidence + by_left_out) / 2, np.cumsum(counts)[:-1]), strict=True))
