"""`auto` for a number or for survival: Gaussian processes, each weighed by its evidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesRegressor

from fewlabel.checks import check_number
from fewlabel.methods.continuous import ScoreLearner
from fewlabel.outcomes.continuous import Continuous, Response
from fewlabel.tabular.forest import FrozenForest
from fewlabel.tabular.score_process import KERNELS, SMOOTH_KERNELS, ScoreProcess
from fewlabel.tabular.warps import NormalScores, leading_axes

MAX_WARPED, MAX_NARROW = 256, 64  # columns, up to which normal scores and the rough kernels are tried
WHITENED_AXES, WHITENING_FLOOR = 32, 0.05
MAX_ROWS = 5000  # from which the views are learnt
MOST_KEPT, LEAST_SHARE = 4, 0.02  # of the processes of one family
TEMPERATURE = 2.0  # on the evidence, since no kernel is the true one
LEAST_FOR_TREES = 150  # labels
BLOCK = 2000


@dataclass(eq=False, repr=False)
class AutoScores(ScoreLearner):
    """Average two families of Gaussian processes, and with many labels also extra trees.

    One family treats all columns alike. In the other, each column counts as far as it goes with the labels. Unlabelled
    rows give the views: the columns' normal scores, and the whitened principal components.

    Parameters
    ----------
    weighing_labels, max_labels : int
        So many labels weigh the processes, and so many train those that are kept. The trees get all.
    trees_at : float
        The number of labels at which the trees get half of their greatest share.
    random_state : int

    Attributes
    ----------
    warp_ : NormalScores or None
    whitening_, relevance_ : ndarray
    views_ : list of ndarray
        The training rows in each view.
    processes_ : list of ScoreProcess
    trees_ : FrozenForest or None
    tree_share_ : float
    """

    weighing_labels: int = 250
    max_labels: int = 1500
    trees_at: float = 1000
    random_state: int = 0

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        for name in ("weighing_labels", "max_labels"):
            check_number(f"method.scores.{name}", getattr(self, name), 4, whole=True)
        check_number("method.scores.trees_at", self.trees_at, 1)

    def fit(self, X: np.ndarray, y: np.ndarray, outcome: Continuous) -> Self:
        """Learn the views from all rows, and the processes from the labelled ones."""
        rng, known = np.random.default_rng(self.random_state), outcome.known(y)
        rows, labels = X[known].astype(float), y[known]
        self._fit_views(X[:: len(X) // MAX_ROWS + 1].astype(float), rows, outcome.working_response(labels))
        used = rng.permutation(len(rows))[: self.max_labels]
        self.views_ = self._views(rows[used])
        self.processes_ = self._weighed_processes(outcome, labels[used])
        scores = None
        for _ in range(2 if outcome.has_known_noise else 1):  # Newton's steps
            response = outcome.working_response(labels[used], scores)
            scores = np.sum([one.share * one.fit(self.views_[one.view], response) for one in self.processes_], axis=0)
        self.trees_: FrozenForest | None = None
        if len(rows) >= LEAST_FOR_TREES and rows.shape[1] <= MAX_WARPED:
            self._fit_trees(rows, labels, outcome)
        return self

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return each row's score."""
        return np.concatenate([self._scores(rows.astype(float)) for rows in np.array_split(X, len(X) // BLOCK + 1)])

    def _scores(self, X: np.ndarray) -> np.ndarray:
        views = self._views(X)
        scores = np.sum([one.share * one.scores(views[one.view], self.views_[one.view]) for one in self.processes_], 0)
        if self.trees_ is None:
            return scores
        return (1 - self.tree_share_) * scores + self.tree_share_ * self.trees_.predict(X)

    def _fit_views(self, X: np.ndarray, labelled: np.ndarray, response: Response) -> None:
        self.centre_ = X.mean(axis=0)
        self.warp_ = NormalScores().fit(X) if X.shape[1] <= MAX_WARPED else None
        axes = leading_axes(X, WHITENED_AXES)
        self.whitening_ = axes / np.sqrt((X @ axes).var(axis=0) + WHITENING_FLOOR)
        columns = labelled if self.warp_ is None else self.warp_.transform(labelled)
        columns = columns - np.average(columns, axis=0, weights=response.weights)
        z_scores = (response.weights * response.values) @ columns / np.sqrt(response.weights @ columns**2 + 1e-6)
        self.relevance_ = np.sqrt(0.5 + z_scores**2)

    def _views(self, X: np.ndarray) -> list[np.ndarray]:
        """Return the whitened rows, then the views that treat all columns alike, and then those by relevance."""
        plain = [X - self.centre_, *([self.warp_.transform(X)] if self.warp_ else [])]
        return [plain[0] @ self.whitening_, *plain, *(view * self.relevance_ for view in plain)]

    def _weighed_processes(self, outcome: Continuous, labels: np.ndarray) -> list[ScoreProcess]:
        response = outcome.working_response(labels[: self.weighing_labels])
        kernels = KERNELS if len(self.centre_) <= MAX_NARROW else SMOOTH_KERNELS
        first_weighted, kept = (len(self.views_) + 1) // 2, []
        for views in (range(first_weighted), range(first_weighted, len(self.views_))):
            family = [ScoreProcess(view, kernel) for view in views for kernel in (kernels if view else SMOOTH_KERNELS)]
            evidence = [
                one.weigh(self.views_[one.view][: self.weighing_labels], response, outcome.has_known_noise, TEMPERATURE)
                for one in family
            ]
            shares = softmax(evidence)
            best = [at for at in np.argsort(-shares, kind="stable")[:MOST_KEPT] if shares[at] >= LEAST_SHARE]
            kept += [family[at].set_params(share=float(shares[at] / shares[best].sum() / 2)) for at in best]
        return kept

    def _fit_trees(self, rows: np.ndarray, labels: np.ndarray, outcome: Continuous) -> None:
        """The trees take over as the labels outgrow what the processes can use."""
        leaf = max(10 if outcome.has_known_noise else 2, len(rows) // 5000)
        trees = ExtraTreesRegressor(60, min_samples_leaf=leaf, max_features=0.5, random_state=self.random_state)
        self.trees_ = FrozenForest.of(trees.fit(rows, *outcome.working_response(labels)))
        self.tree_share_ = (0.4 if outcome.has_known_noise else 0.8) * len(rows) / (len(rows) + self.trees_at)
