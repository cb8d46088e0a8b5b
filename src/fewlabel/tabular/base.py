"""What the classifiers of this package share."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel.methods.labeler import encode_labels
from fewlabel.parts.base import Part


class RowClassifier(ClassifierMixin, Part, ABC):
    """Works on class codes, with -1 for an unlabelled row, and predicts the most probable class."""

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probabilities, as (rows, classes) in the order of `classes_`."""
        check_is_fitted(self)
        return self._probabilities(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _prepare(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = encode_labels(labels)
        return rows, codes

    @abstractmethod
    def _probabilities(self, X: np.ndarray) -> np.ndarray: ...
