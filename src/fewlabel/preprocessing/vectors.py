"""Scaling the vectors of a pretrained encoder."""

from typing import Self

import numpy as np
from sklearn.base import TransformerMixin

from fewlabel.parts.base import Part

MAX_ROWS = 20_000  # from which the centre and the scale are found


class VectorScaler(TransformerMixin, Part):
    """Centre vectors, and give them a variance of 1 in the average column. A gap, as of an empty text, is the centre.

    All columns share one scale. That keeps the encoder's own distances, and can be estimated from a few rows.
    """

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        """Find the centre and the scale."""
        sample = np.ma.masked_invalid(X[:: len(X) // MAX_ROWS + 1])
        self.mean_ = sample.mean(axis=0).filled(0).astype(np.float32)
        self.scale_ = float(np.sqrt(sample.var(axis=0).filled(0).mean())) or 1.0
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the rows centred and scaled, in single precision."""
        rows = X - self.mean_
        rows /= self.scale_
        rows[np.isnan(rows)] = 0
        return rows
