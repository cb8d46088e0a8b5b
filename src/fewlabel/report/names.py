"""How cells, metrics and numbers are written for people."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fewlabel.core.messages import Message
from fewlabel.core.wording import shortened
from fewlabel.outcomes.kinds import ALL_METRICS
from fewlabel.records.schema import Cell, CellResult
from fewlabel.stats.intervals import Estimate
from fewlabel.stats.multipliers import Multiplier

METRIC_NAMES = {key: metric.name for key, metric in ALL_METRICS.items()}
CI = "95% CI "
TWIN = "_twin"  # ends the name of a method's own twin
POOLED = (
    "A test fold had too few cases of some kind, so each repeat's predictions were scored together. The SD is then "
    "over repeats, and does not show how uncertain the score is."
)
MULTIPLIER = "A label multiplier of 3 means that without unlabelled data, the method needs three times as many labels."


class Fact(NamedTuple):
    """One line of an answer."""

    label: str
    text: str
    is_detail: bool = False  # then it is printed only if the screen has room

    @property
    def sentence(self) -> Message:
        """The label and the text as one sentence."""
        return Message(self.label and f"{self.label}: ", self.text)


def budget(cell: Cell) -> str:
    """Return how many labels a cell has: its budget, or all those of its data."""
    return str(cell.labels or cell.n_labels or "all")


def shared_budget(cells: Sequence[Cell]) -> str:
    """Name one setting of the budget, which without a limit may be another number for each dataset."""
    return budget(cells[0]) if len(set(map(budget, cells))) == 1 else "all"


def shared_settings(cells: Iterable[Cell]) -> set[str]:
    """Return the overridden settings that all these cells have, and that so tell none apart."""
    variants = [set(cell.variant) for cell in cells]
    return set.intersection(*variants) if variants else set()


def method_name(cell: Cell, leave_out: Iterable[str] = ()) -> str:
    """Name a cell's method, with its changed settings but those to `leave_out`."""
    unsaid = {*leave_out, f"dataset.task={cell.dataset}"}
    variant = " ".join(setting for setting in cell.variant if setting not in unsaid)
    return f"{cell.method} ({variant})" if variant else cell.method


def learner_name(cell: Cell, leave_out: Iterable[str] = ()) -> str:
    """Name a cell's method and its classifier."""
    return method_name(cell, leave_out) + (f" + {cell.classifier}" if cell.classifier else "")


def brief(name: str, most: int) -> str:
    """Shorten the name of a cell for a narrow column.

    >>> brief("supervised (classifier.C=0.1) + svm", 30)
    'supervised (C=0.1) + svm'
    """
    return shortened(re.sub(r"\b[a-z_.]+\.(?=\w+=)", "", name), most)


def name_in_rounds(method: str, classifier: str, variant: Iterable[str]) -> str:
    """Name a learner apart from its data and folds, which change from round to round."""
    settings = sorted(setting for setting in variant if not setting.startswith(("dataset.", "protocol.")))
    return " + ".join(filter(None, [" ".join([method, *settings]), classifier]))


def full_name(cell: Cell) -> str:
    """Name a cell's method, classifier, data and budget."""
    return f"{learner_name(cell)} on {cell.dataset} with {budget(cell)} labels"


def defined_scores(result: CellResult, metric: str) -> list[float]:
    """Return a cell's scores by one metric, without those that are undefined."""
    return [score for score in result.scores(metric) if score is not None]


def mean_and_sd(scores: Sequence[float]) -> tuple[float, float]:
    """Return the mean and the sample SD, which is NaN for one score."""
    return float(np.mean(scores)), float(np.std(scores, ddof=1)) if len(scores) > 1 else np.nan


def count(cases: float) -> str:
    """A count that was averaged over repeats may not be whole."""
    return f"{cases:.1f}".removesuffix(".0")


def capitalised(text: str) -> str:
    """Raise the first letter, and leave the others, as in AUC."""
    return text[:1].upper() + text[1:]


def with_interval(estimate: Estimate, lead: str = "") -> str:
    """Write a score with its interval, which starts with `lead`.

    >>> with_interval(Estimate(0.8, 0.7, 0.875), CI)
    '0.800 (95% CI 0.700 to 0.875)'
    """
    value, low, high = estimate
    form = f".{decimals(np.abs(estimate).max())}f"
    return "undefined" if np.isnan(value) else f"{value:{form}} ({lead}{low:{form}} to {high:{form}})"


def decimals(size: float) -> int:
    """Return the decimals of a score: three, but fewer for a large error in the labels' unit, and more for a tiny one.

    >>> decimals(0.85), decimals(45.2), decimals(31000), decimals(0.0004)
    (3, 2, 0, 6)
    """
    magnitude = int(np.floor(np.log10(size))) if 0 < size < np.inf else 0
    return max(3 - magnitude, 0) if magnitude >= 0 else 3 if magnitude >= -2 else 2 - magnitude


def multiplier_texts(multiplier: Multiplier) -> tuple[str, str]:
    """Return the labels that the twin needs, and the multiplier."""
    return f"{multiplier.bound} {multiplier.needed:.0f}".strip(), f"{multiplier.bound} {multiplier.value:.1f}".strip()


def status(result: CellResult) -> str:
    """Return what is wrong with a cell, or nothing."""
    total = result.cell.folds * result.cell.repeats
    if result.failures:
        return f"failed: {len(result.failures)} of {total} folds"
    return "" if result.complete else f"partial: {len(result.records)} of {total} folds"
