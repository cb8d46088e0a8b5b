"""`auto` for rows. It relies on the structure of the unlabelled rows as far as that explains the labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier

from fewlabel.checks import check_number
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.base import StoredPart
from fewlabel.preprocessing.balance import class_sizes, is_imbalanced, size_ratio, with_prevalence
from fewlabel.tabular.base import RowClassifier
from fewlabel.tabular.committee import Committee, balanced_trees
from fewlabel.tabular.kernels import ComponentView, GraphView, PlainView, WarpedView
from fewlabel.tabular.mixtures import MixtureView
from fewlabel.tabular.process_blend import ProcessBlend
from fewlabel.tabular.student import SoftDiscriminant, prior_correction, sharpened
from fewlabel.tabular.warps import LocalWhitening, NormalScores

PLAIN = "features"  # the name of the view that does not use the unlabelled rows
LEAST_ADVANTAGE = 0.5  # of the other views, for the note to name one
TRIED_SHARE, MAX_TRIED = 0.7, 200  # of the columns, at each split of a tree
LABELS_FOR_PAIRS = 10  # of each class, from which a leaf holds two rows
MAX_TREE_ROWS = 3000  # beyond which each tree draws its own sample of the labels


def usual_views(n_classes: int) -> dict[str, Any]:
    """Return the views whose kernels `auto` tries, by the names that its note gives them."""
    sizes = tuple(min(n_classes * each, 40) for each in (1, 2, 4, 8))
    return {
        PLAIN: PlainView(),
        "local spread": WarpedView((NormalScores(), LocalWhitening()), PlainView()),
        "principal components": ComponentView(),
        "neighbour graph": GraphView(),
        "whitened neighbour graph": WarpedView((LocalWhitening(floor=0.3),), GraphView(neighbours=(7,))),
        "clusters": MixtureView(sizes, "diag", max_axes=1024, floor=0.05),
        "elliptical clusters": MixtureView(sizes),
    }


@dataclass(eq=False, repr=False)
class AutoRows(RowClassifier):
    """Blend Gaussian processes on several views with supervised learners, and let the blend teach a student.

    The processes count the more, the better the views that unlabelled rows shaped explain the labels.

    Parameters
    ----------
    trust, trust_slope : float
        The log odds of the processes against the supervised learners are `trust + trust_slope * asinh(advantage)`,
        where the advantage is that of `ProcessBlend`.
    tree_share : float
        Of the supervised learners' part, what goes to trees that seek out the best columns. The committee has the rest.
    student_share : float
        The student's share of the prediction, as a fraction of the supervised learners' part, when labels are few.
    max_tilt : float
        The most, as a log factor, by which a class is favoured so that the unlabelled rows get the labels' proportions.
    random_state : int

    Attributes
    ----------
    members_, shares_ : list, ndarray
        The fitted `ProcessBlend`, committee, trees and student, and their shares of a prediction.
    prior_correction_ : ndarray
        The factor on each class's probability.
    notes_ : list of str
        What was chosen.
    """

    random_state: int = 0
    trust: float = 0.2
    trust_slope: float = 0.6
    tree_share: float = 0.5
    student_share: float = 0.5
    max_tilt: float = 0.15

    @classmethod
    def migrate(cls, stored: StoredPart) -> None:
        """Rename the attribute that older models hold."""
        stored.rename("tilt_", "prior_correction_")

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        check_number("method.trust", self.trust, -100, 100)
        check_number("method.trust_slope", self.trust_slope)
        for name in ("tree_share", "student_share", "max_tilt"):
            check_number(f"method.{name}", getattr(self, name), 0, 1)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the processes and the supervised learners, then the student, then the correction of the prior."""
        rows, codes = self._prepare(X, y)
        known, n_classes = codes != UNLABELED, len(self.classes_)
        processes = ProcessBlend(usual_views(n_classes), random_state=self.random_state).fit(rows, codes)
        committee = Committee(random_state=self.random_state).fit(rows[known], codes[known])
        self.members_: list[Any] = [processes, committee, self._fit_trees(rows[known], codes[known])]
        # With many labels, the trees and the SVM resolve more than the processes' few columns or a linear student can.
        labels_per_column = known.sum() / processes.max_columns
        log_odds = self.trust + self.trust_slope * np.arcsinh(processes.advantage_)
        supervised = 1 - expit(log_odds) / np.sqrt(max(labels_per_column, 1))
        self.shares_ = np.array([1 - supervised, supervised * (1 - self.tree_share), supervised * self.tree_share])

        targets = np.eye(n_classes)[codes]
        if not known.all():
            inferred = self._blend(rows[~known])
            targets[~known] = sharpened(inferred)
        student = SoftDiscriminant().fit(rows, targets)
        share = self.student_share * supervised / (1 + labels_per_column)
        self.members_.append(student)
        self.shares_ = np.append((1 - share) * self.shares_, share)

        self.prior_correction_, self.notes_ = np.ones(n_classes), []
        if not known.all():
            inferred = (1 - share) * inferred + share * student.predict_proba(rows[~known])
            self.prior_correction_ = prior_correction(inferred, class_sizes(codes), self.max_tilt)
            self.notes_ = [_choice(processes)]
        return self

    def _fit_trees(self, X: np.ndarray, y: np.ndarray) -> ExtraTreesClassifier:
        """Unlike the committee's, these try most columns at each split, so they find the few that decide."""
        trees = balanced_trees(y, size_ratio(y) if is_imbalanced(y) else 1.0).set_params(
            max_features=int(np.clip(TRIED_SHARE * X.shape[1], 1, MAX_TRIED)),
            min_samples_leaf=2 if class_sizes(y).min() >= LABELS_FOR_PAIRS else 1,
            random_state=self.random_state,
        )
        if len(y) > MAX_TREE_ROWS:
            trees.set_params(bootstrap=True, max_samples=MAX_TREE_ROWS)
        return trees.fit(X, y)

    def _blend(self, X: np.ndarray) -> np.ndarray:
        return np.tensordot(self.shares_, [member.predict_proba(X) for member in self.members_], 1)

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return with_prevalence(self._blend(X), self.prior_correction_)


def _choice(processes: ProcessBlend) -> str:
    shaped = {name: shares.sum() for name, shares in processes.shares_.items() if name != PLAIN}
    if not shaped or processes.advantage_ < LEAST_ADVANTAGE:
        return "auto made little use of the unlabelled cases."
    best = max(shaped, key=shaped.__getitem__)
    return f"auto also learnt from the unlabelled cases which cases are alike (by {best})."
