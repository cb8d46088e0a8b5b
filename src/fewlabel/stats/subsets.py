"""A cell's predictions seen by group, such as by patient, or at one site or in one subgroup."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from fewlabel.data.timeline import BLOCK_PREFIX
from fewlabel.records.schema import Cell, CellResult, FoldRecord
from fewlabel.stats.assessment import Assessment

PER_EXAMPLE = ("ids", "groups", "y_true", "predictions", "sites")


class Subsets:
    """Assessments of the same predictions, joined by group or parted by site or subgroup."""

    def __init__(self, whole: Assessment) -> None:
        self.whole, held_out = whole, whole.held_out
        labels = pd.Series(held_out.y[held_out.first_rows]).groupby(held_out.of_examples("groups"))
        self.mixed_groups = labels.nunique().loc[lambda counts: counts > 1].index  # which have no one label to score
        sizes = labels.size().drop(self.mixed_groups)
        # A stretch of time is no subject that one prediction would be made for.
        self._any_has_several = bool(((sizes > 1) & ~sizes.index.astype(str).str.startswith(BLOCK_PREFIX)).any())

    @cached_property
    def by_group(self) -> Assessment | None:
        """With each group as one example, whose predictions are the mean of its own. None if none has several."""
        if not self._any_has_several:
            return None
        records = (_averaged(_taken(r, ~pd.Index(r.groups).isin(self.mixed_groups))) for r in self.whole.result.records)
        return self._assessed(self.whole.cell, records)

    @cached_property
    def by_site(self) -> dict[str, Assessment]:
        """Each site's examples alone, with each repeat's scored together."""
        if any(record.sites is None for record in self.whole.result.records):
            return {}
        return self._parted(lambda record: np.asarray(record.sites))

    @cached_property
    def by_subgroup(self) -> dict[str, dict[str, Assessment]]:
        """The same for each value of each column that `by` named."""
        subgroups = self.whole.cell.subgroups
        return {column: self._parted(partial(_looked_up, values)) for column, values in subgroups.items()}

    def _parted(self, values_of: Callable[[FoldRecord], np.ndarray]) -> dict[str, Assessment]:
        repeats = [(record, values_of(record)) for record in map(_joined, self.whole.result.by_repeat())]
        cell = replace(self.whole.cell, folds=1, design="given")
        names = filter(None, np.unique(np.concatenate([values for _, values in repeats])).tolist())
        return {name: self._assessed(cell, (_taken(one, values == name) for one, values in repeats)) for name in names}

    def _assessed(self, cell: Cell, records: Iterable[FoldRecord]) -> Assessment:
        result = CellResult(cell, [record for record in records if len(record.ids)], rule=self.whole.result.rule)
        return type(self.whole)(result.rescored())


def _looked_up(values: dict[str, str], record: FoldRecord) -> np.ndarray:
    return np.array([values.get(name, "") for name in record.ids])


def _arrays(record: FoldRecord) -> dict[str, np.ndarray]:
    return {name: values for name in PER_EXAMPLE if (values := getattr(record, name)) is not None}


def _taken(record: FoldRecord, rows: np.ndarray) -> FoldRecord:
    return replace(record, evidence={}, **{name: values[rows] for name, values in _arrays(record).items()})  # type: ignore[arg-type]


def _joined(records: list[FoldRecord]) -> FoldRecord:
    joined = {name: np.concatenate([getattr(record, name) for record in records]) for name in _arrays(records[0])}
    return replace(records[0], **joined)  # type: ignore[arg-type]


def _averaged(record: FoldRecord) -> FoldRecord:
    names, first, codes, sizes = np.unique(record.groups, return_index=True, return_inverse=True, return_counts=True)
    sums = np.zeros((len(names), record.predictions.shape[1]))
    np.add.at(sums, codes, record.predictions)
    return replace(_taken(record, first), ids=names, predictions=sums / sizes[:, None])
