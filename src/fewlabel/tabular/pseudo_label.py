"""A labeller and a classifier as one estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from fewlabel.methods.labeler import decode_labels
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.context import SharedFits
from fewlabel.tabular.base import RowClassifier
from fewlabel.tabular.svm import SoftmaxSVC


class PseudoLabelClassifier(RowClassifier):
    """Fit `classifier` on the given labels and on those in `labeler`'s `transduction_`. -1 is unlabelled.

    With no labeller it is the supervised baseline.

    Parameters
    ----------
    labeler : estimator or None
        Its `fit(X, y)` sets `transduction_`.
    classifier : estimator
        Has `predict_proba`.

    Attributes
    ----------
    classifier_ : estimator
        The fitted copy.
    transduction_ : ndarray or None
        `y` with the inferred labels filled in. None if there was nothing to infer.
    labelling_seconds_ : float or None
    """

    def __init__(self, labeler: BaseEstimator | None, classifier: BaseEstimator) -> None:
        self.labeler = labeler
        self.classifier = classifier

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Infer labels and fit the classifier. Either fit is reused if another method of this fold has made it."""
        rows, codes = self._prepare(X, y)
        shared = self.context.shared or SharedFits()
        given = codes != UNLABELED
        self.transduction_ = self.labelling_seconds_ = None
        if self.labeler is not None and not given.all():
            labeler, self.labelling_seconds_ = shared.fit(self.copy_of(self.labeler), rows, codes)
            codes = np.where(given, codes, labeler.transduction_)
            self.transduction_ = decode_labels(self.classes_, codes)
        known = codes != UNLABELED
        extra = {"given": given[known]} if isinstance(self.classifier, SoftmaxSVC) else {}
        self.classifier_, _ = shared.fit(self.copy_of(self.classifier), rows[known], codes[known], **extra)
        self.history_ = getattr(self.classifier_, "history_", None)
        return self

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self.classifier_.predict_proba(X)
