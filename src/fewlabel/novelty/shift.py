"""Testing whether a column is distributed differently in two sets of cases, as Kolmogorov and Smirnov do.

The statistic is the greatest difference between the sets' shares of cases below some value, or in some category.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class ShiftTest:
    """Tells whether a difference in shares is both large and beyond chance."""

    chance: float  # of a false alarm in one column
    least_difference: float
    rows_a_subject: float = 1.0  # taken to be the same in both sets

    def finds_shift(
        self, difference: np.ndarray, n_first: np.ndarray | int, n_second: np.ndarray | int, tries: int = 1
    ) -> np.ndarray:
        """Mark the differences that count, for sets of these sizes and with subjects as the sample.

        The chance is bounded by the Dvoretzky-Kiefer-Wolfowitz inequality, and multiplied by the number of `tries`.
        """
        subjects = n_first * n_second / np.maximum(n_first + n_second, 1) / self.rows_a_subject
        bound = 2 * tries * np.exp(-2 * subjects * np.square(difference))
        return (difference >= self.least_difference) & (bound < self.chance)


def differences_within(frame: pd.DataFrame, n_first: int) -> pd.Series:
    """Return each column's statistic between a table's first rows and the rest. An empty cell counts as a value."""
    weights = np.where(np.arange(len(frame)) < n_first, 1 / n_first, -1 / (len(frame) - n_first))
    numbers = frame.select_dtypes("number")
    values = np.nan_to_num(numbers.to_numpy(), nan=np.inf)
    order = values.argsort(axis=0)
    ordered = np.take_along_axis(values, order, axis=0)
    ends_ties = ordered[:-1] != ordered[1:]
    greatest = np.abs(weights[order].cumsum(axis=0))[:-1].max(axis=0, where=ends_ties, initial=0)
    differences = dict(zip(numbers.columns, greatest, strict=True))
    for name in frame.columns.drop(numbers.columns):
        differences[name] = pd.Series(weights).groupby(frame[name], dropna=False).sum().abs().max()
    return pd.Series(differences, dtype=float)


def differences_from_deciles(X: np.ndarray, deciles: np.ndarray) -> np.ndarray:
    """Return each column's statistic against a set of which only the deciles were kept. Ties never add to it."""
    counts = np.count_nonzero(~np.isnan(X), axis=0).clip(1)
    greatest = np.zeros(X.shape[1])
    for level, decile in zip(np.linspace(0, 1, len(deciles)), deciles, strict=True):
        below, up_to = (decile > X).sum(axis=0) / counts, (decile >= X).sum(axis=0) / counts
        greatest = np.maximum(greatest, np.maximum(below - level, level - up_to))
    return greatest
