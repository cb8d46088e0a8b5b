"""How a model's training data were read and what they held. New cases are read by this, and never guessed afresh."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fewlabel.core.spelling import exact_key, label_key
from fewlabel.data.examples import Bags, Examples

MAX_INSTANCES = 100_000  # from which the columns of bags are described
ENGLISH = "en"
MAX_OUTLIERS = 10  # that are kept of a column


@dataclass(frozen=True, kw_only=True)
class Column:
    """A feature. Of a column of text, `decimal`, `unit` and the sizes say nothing."""

    is_text: bool = False
    language: str | None = None  # of a column of free text, as a code such as en. Categories have none.
    decimal: str = "."
    unit: str | None = ""  # None where it is not known
    exact_case: bool = False  # whether letter case tells categories apart
    categories: list[str] = field(default_factory=list)
    low: float | None = None  # the range of the values, but for the outermost hundredth at each end
    high: float | None = None
    magnitude: float | None = None  # the median size of the values that are not 0
    relative_spread: float | None = None  # see the function of that name
    outliers: list[float] = field(default_factory=list)  # some values that lie farther from the range than it is wide
    gap_rate: float = 0.5  # the chance that a new cell is empty
    novelty_rate: float = 0.5  # the chance that a new cell holds an unseen category, or lies outside the range
    varies: bool = True  # if not, no model relies on it

    def key(self, text: str) -> str:
        """Return the category that a cell of this column spells."""
        return exact_key(text) if self.exact_case else label_key(text)

    def describing(self, values: pd.Series) -> Self:
        """Return this column with what its training values show."""
        present = values.dropna() if self.is_text else values.to_numpy()[~np.isnan(values.to_numpy())]
        gap_rate = (len(values) - len(present) + 1) / (len(values) + 2)
        has_gaps = 0 < len(present) < len(values)
        if self.language:
            return replace(self, gap_rate=gap_rate)
        if self.is_text:
            counts = present.value_counts()
            novelty = float((counts == 1).sum() + 1) / (len(present) + 2)  # after Good and Turing
            varies = len(counts) > 1 or has_gaps
            return replace(self, categories=list(counts.index), gap_rate=gap_rate, novelty_rate=novelty, varies=varies)
        if not len(present) or present.min() == present.max():
            return replace(self, gap_rate=gap_rate, varies=False)
        ordered = np.sort(present)
        sizes = np.sort(np.abs(present[present != 0]))
        n_cut = len(ordered) // 100
        low, high = float(ordered[n_cut]), float(ordered[-1 - n_cut])
        novelty = 2 * (n_cut + 1) / (len(ordered) + 1)
        outliers = ordered[(ordered < 2 * low - high) | (ordered > 2 * high - low)]
        return replace(
            self,
            low=low,
            high=high,
            magnitude=float(sizes[len(sizes) // 2]),
            relative_spread=relative_spread(present),
            outliers=outliers[:: len(outliers) // MAX_OUTLIERS + 1].tolist(),
            gap_rate=gap_rate,
            novelty_rate=novelty,
        )


def relative_spread(values: np.ndarray) -> float:
    """Return how much the values that are not 0 differ in size, by a measure that is the same in every unit.

    It is the mean absolute deviation of the sizes' logarithms, with the outermost twentieth at each end clipped.
    """
    logs = np.sort(np.log(np.abs(values[values != 0])))
    logs = logs.clip(logs[len(logs) // 20], logs[-1 - len(logs) // 20])
    return float(np.abs(logs - logs[len(logs) // 2]).mean())


@dataclass(frozen=True, kw_only=True)
class Schema:
    """A reader fills in how it read the file, and `describing` adds what the examples hold."""

    kind: str = "table"
    columns: dict[str, Column] = field(default_factory=dict)  # empty for bags that came from no table
    clinical: dict[str, Column] = field(default_factory=dict)  # the columns that go with each bag
    missing: list[str] = field(default_factory=list)  # marks for a gap, beyond the usual ones
    id: str | None = None  # the column that names the cases, or the bags in a table of labels
    bag: str | None = None  # the column of a long table that names the bags
    label: str | None = None  # these three are columns of the table, or else of the table of labels
    group: str | None = None
    site: str | None = None
    event: str | None = None  # for survival, the column beside the label's
    event_values: list[str] = field(default_factory=list)  # that mean an event, if the user had to say
    follow_up: str | None = None  # the column of censored times, if the label lacked them
    joins_slides: bool = False  # the bags of one subject are joined into one
    transposed: bool = False
    below_header: list[str] = field(default_factory=list)  # the cells of the rows that described the columns
    width: int | None = None  # of a file with no header, whose columns are known by position
    label_position: int | None = None
    instance_shape: list[int] = field(default_factory=list)
    image_size: int | None = None
    pixel_ranges: dict[str, list[float]] = field(default_factory=dict)  # black and white of deep images, by their type

    @property
    def texts(self) -> tuple[str, ...]:
        """The columns of free text."""
        return tuple(name for name, column in self.columns.items() if column.language)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Rebuild a schema from a model's schema.json. Fields that an older release lacked get their defaults."""
        columns = {name: Column(**column) for name, column in stored.get("columns", {}).items()}
        clinical = {name: Column(**column) for name, column in stored.get("clinical", {}).items()}
        return replace(cls(**stored), columns=columns, clinical=clinical)

    def describing(self, examples: Examples) -> Self:
        """Return this schema with the kind and shape of the training examples, and the values of their columns."""
        if not isinstance(examples, Bags):
            as_texts = {name: Column(is_text=True, language=ENGLISH) for name in examples.texts}
            columns = _described(as_texts | self.columns, examples.frame)
            return replace(self, kind=examples.kind, columns=columns, instance_shape=[])
        return replace(
            self,
            kind=examples.kind,
            columns=_described(self.columns, _instances(examples)),
            clinical={} if examples.clinical is None else _described(self.clinical, examples.clinical.frame),
            instance_shape=list(examples.instance_shape),
        )


def _described(columns: dict[str, Column], frame: pd.DataFrame) -> dict[str, Column]:
    return {
        name: columns.get(name, Column(is_text=values.dtype.kind != "f")).describing(values)
        for name, values in frame.items()
    }


def _instances(bags: Bags) -> pd.DataFrame:
    if not bags.feature_names:
        return pd.DataFrame()
    step = bags.sizes.sum() // MAX_INSTANCES + 1
    return pd.DataFrame(np.concatenate([bag[::step] for bag in bags], dtype=float), columns=bags.feature_names)
