"""Label multipliers: how many labels a method's twin needs to match it, over how many the method used."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from fewlabel.records.cell_columns import NAMES, cell_columns, sorted_by_cell
from fewlabel.records.schema import Cell, CellResult


@dataclass(frozen=True)
class Multiplier:
    """The labels that a cell used, and those that its twin needs for the same score."""

    cell: Cell
    score: float  # by the headline metric
    used: float  # labels a fold
    needed: float  # by the twin
    bound: str  # "more than" or "less than" where the twin's curve does not reach the score, else empty

    @property
    def value(self) -> float:
        """How many labels of the twin one of the cell's is worth."""
        return self.needed / self.used


def label_multipliers(results: Sequence[CellResult]) -> list[Multiplier]:
    """Return one for each complete cell that had unlabelled data, and whose twin was run at several budgets."""
    scored = [result for result in results if result.complete and not result.superseded and _scores(result)]
    curves: dict[tuple[object, ...], dict[float, float]] = defaultdict(dict)
    for result in scored:
        curves[result.cell.curve][_labels(result)] = result.cell.headline.sign * float(np.mean(_scores(result)))
    curve_of = {result.cell.cell_id: curves[result.cell.curve] for result in scored}
    found = []
    for result in scored:
        curve = curve_of.get(result.cell.twin_id or "", {})
        if len(curve) > 1 and any(record.n_unlabelled for record in result.records):
            score, used = float(np.mean(_scores(result))), _labels(result)
            needed, bound = labels_needed(curve, result.cell.headline.sign * score, used)
            found.append(Multiplier(result.cell, score, used, needed, bound))
    return sorted(found, key=lambda one: (one.cell.dataset, one.used, one.cell.method))


def labels_needed(curve: dict[float, float], score: float, used: float) -> tuple[float, str]:
    """Return where a learning curve, from labels to scores, reaches `score`, and whether that is only a bound.

    The curve is made to rise by isotonic regression, and is straight in log labels between its points. Where it is
    flat at `score`, the answer is the budget nearest to `used`.

    >>> labels_needed({10: 0.5, 40: 0.75}, 0.875, used=10)
    (40.0, 'more than')
    """
    budgets = np.array(sorted(curve), dtype=float)
    rising = isotonic_regression([curve[budget] for budget in budgets]).x
    if len(level := budgets[np.isclose(rising, score, rtol=0, atol=1e-12)]):
        return float(np.clip(used, level[0], level[-1])), ""
    if score > rising[-1]:
        return float(budgets[-1]), "more than"
    if score < rising[0]:
        return float(budgets[0]), "less than"
    return float(np.exp(np.interp(score, rising, np.log(budgets)))), ""


def multiplier_frame(multipliers: Sequence[Multiplier]) -> pd.DataFrame:
    """Return the table of multipliers.csv."""
    columns = [*NAMES, "metric", "score", "twin", "twin_labels", "multiplier", "bound"]
    rows = []
    for one in multipliers:
        names, metric = cell_columns(one.cell).values(), one.cell.headline.key
        rows.append((*names, metric, one.score, one.cell.twin_method, one.needed, one.value, one.bound))
    return sorted_by_cell(pd.DataFrame(rows, columns=columns))


def _labels(result: CellResult) -> float:
    return result.cell.labels or float(np.mean([record.n_labelled for record in result.records]))


def _scores(result: CellResult) -> list[float]:
    return [score for score in result.scores(result.cell.headline.key) if score is not None]
