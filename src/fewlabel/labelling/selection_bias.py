"""Whether the cases that score a model are plainly another kind than the unlabelled ones that it will be used on."""

import numpy as np
import pandas as pd

from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.data.describe import is_quick_to_read
from fewlabel.data.examples import Table
from fewlabel.data.grouping import one_a_subject
from fewlabel.outcomes.base import UNLABELED
from fewlabel.preprocessing.bag_rows import bag_table

FALSE_ALARMS = 0.01
LEAST_GAP = 0.2  # between two shares of cases: below some value, or in some category
LEAST_CASES, MOST_CASES = 10, 2000  # on each side


def selection_cautions(dataset: Dataset) -> list[str]:
    """Compare each column, one case a subject, by the Dvoretzky-Kiefer-Wolfowitz bound with Bonferroni's correction."""
    if not is_quick_to_read(dataset.examples):
        return []
    sides = [_sample(dataset, marks) for marks in (dataset.y_scored != UNLABELED, dataset.y == UNLABELED)]
    if min(map(len, sides)) < LEAST_CASES:
        return []
    examples = dataset.examples.take(np.concatenate(sides))
    frame = (examples if isinstance(examples, Table) else bag_table(examples)).frame
    gaps = _greatest_gaps(
        frame, np.r_[np.full(len(sides[0]), 1 / len(sides[0])), np.full(len(sides[1]), -1 / len(sides[1]))]
    )
    limit = np.sqrt(np.log(2 * len(gaps) / FALSE_ALARMS) / 2 * (1 / len(sides[0]) + 1 / len(sides[1])))
    differing = gaps[gaps > max(limit, LEAST_GAP)].sort_values(ascending=False).index.unique()
    if not len(differing):
        return []
    are_named = isinstance(examples, Table) or examples.feature_names
    where = f" in {some(differing, 4)}" if are_named else ""
    return [
        f"The labelled cases differ from the unlabelled ones{where}, so these scores may not hold for those. "
        "Labels drawn at random would tell: `fewlabel suggest` with check=20."
    ]


def _sample(dataset: Dataset, marks: np.ndarray) -> np.ndarray:
    cases = np.random.default_rng(0).permutation(np.flatnonzero(marks))
    return (cases if dataset.subjects is None else one_a_subject(cases, dataset.subjects))[:MOST_CASES]


def _greatest_gaps(frame: pd.DataFrame, weights: np.ndarray) -> pd.Series:
    """Return, by column, the greatest sum of the weights up to some value or in one category."""
    numbers = frame.select_dtypes("number")
    values = np.nan_to_num(numbers.to_numpy(), nan=np.inf)
    order = values.argsort(axis=0)
    ordered = np.take_along_axis(values, order, axis=0)
    gaps = (np.abs(weights[order].cumsum(axis=0))[:-1] * (ordered[:-1] != ordered[1:])).max(axis=0)
    texts = {
        name: pd.Series(weights).groupby(frame[name], dropna=False).sum().abs().max()
        for name in frame.columns.drop(numbers.columns)
    }
    return pd.Series(dict(zip(numbers.columns, gaps, strict=True)) | texts, dtype=float)
