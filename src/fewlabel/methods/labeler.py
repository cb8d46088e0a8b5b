"""The scikit-learn side of every pseudo-labeller."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.base import Part


def encode_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes and each row's code. -1 is unlabelled, also where NumPy has turned it into text."""
    known = y != (str(UNLABELED) if y.dtype.kind == "U" else UNLABELED)
    if y.dtype == object:
        known &= y != str(UNLABELED)
    if known.any():
        check_classification_targets(y[known])
    codes = np.full(len(y), UNLABELED)
    classes, codes[known] = np.unique(y[known], return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"Labels of two or more classes are needed, and y has {len(classes)} class.")
    return classes, codes


def decode_labels(classes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the classes that the codes stand for, with -1 for UNLABELED."""
    names = classes.astype(object) if classes.dtype.kind == "U" else classes
    return np.append(names, np.array([UNLABELED], dtype=np.int8))[codes]


class Labeler(Part, ABC):
    """Infers labels for the rows marked -1. `transduction_` is `y` with them filled in, and -1 where it abstains."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Label the rows, and keep `classes_` and `transduction_`. Given labels are never changed."""
        self.check()
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = encode_labels(labels)
        filled = np.where(codes == UNLABELED, self._label(rows, codes), codes)
        self.transduction_ = decode_labels(self.classes_, filled)
        return self

    @abstractmethod
    def _label(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return a code for every row. Those of the labelled rows are not used."""

    def __sklearn_tags__(self) -> Any:
        tags: Tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
