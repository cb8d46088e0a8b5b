"""A study's cells, arranged for tables and figures."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import pandas as pd

from fewlabel.records.schema import OF_THE_DATA, Cell, CellResult
from fewlabel.report.names import TWIN, budget, defined_scores, learner_name, method_name, shared_settings
from fewlabel.stats.ranks import mean_by_dataset
from fewlabel.stats.verdicts import Verdict

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")
OfCell = TypeVar("OfCell", CellResult, Verdict)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items by their keys, in the order in which they came."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


class Overview:
    """Names cells by what tells them apart: a setting that every cell of a method or dataset has is left out."""

    def __init__(self, results: Sequence[CellResult]) -> None:
        self.results = list(results)
        self.complete = [result for result in results if result.complete and not result.superseded]
        cells = [result.cell for result in results]
        self._of_method = {name: shared_settings(same) for name, same in grouped(cells, lambda c: c.method).items()}
        self._of_dataset = {name: shared_settings(same) for name, same in grouped(cells, lambda c: c.dataset).items()}
        self._twins = {cell.twin_id for cell in cells if cell.twin_method == f"{cell.method}{TWIN}"}

    def is_twin(self, cell: Cell) -> bool:
        """Tell whether a cell is there only as another's twin. A method such as `supervised` is more than that."""
        return cell.cell_id in self._twins

    def in_words(self, cell: Cell) -> str:
        """Name a cell's method and its classifier, and a twin by what it is."""
        if self.is_twin(cell):
            method = replace(cell, method=cell.method.removesuffix(TWIN))
            return f"{learner_name(method, self._unsaid(cell))} without unlabelled data"
        return self.learner(cell) + (", the upper limit" if cell.saw_hidden_labels else "")

    def method(self, cell: Cell) -> str:
        """Name a cell's method."""
        return method_name(cell, self._unsaid(cell))

    def learner(self, cell: Cell) -> str:
        """Name a cell's method and its classifier."""
        return learner_name(cell, self._unsaid(cell))

    def data(self, cell: Cell) -> str:
        """Name a cell's data and protocol."""
        said = [s for s in cell.variant if s.startswith(OF_THE_DATA) and s not in self._of_dataset[cell.dataset]]
        return f"{cell.dataset} ({' '.join(said)})" if said else cell.dataset

    def task(self, cell: Cell) -> str:
        """Name a cell's data, protocol and budget."""
        return f"{self.data(cell)}, {budget(cell)} labels"

    def by_task(self, items: Iterable[OfCell], most: int | None = None) -> list[tuple[str, list[OfCell]]]:
        """Return the names of the first `most` tasks, each with its results or verdicts."""
        return list(grouped(items, lambda item: self.task(item.cell)).items())[:most]

    def dataset_means(self, named: Iterable[tuple[str, CellResult]], metric: str) -> pd.DataFrame:
        """Return the mean scores of these named cells, with a row for each dataset and a column for each name."""
        scores: dict[str, dict[tuple[str, str], float]] = defaultdict(dict)
        for name, result in named:
            mean = pd.Series(defined_scores(result, metric), dtype=float).mean()
            scores[name][result.cell.dataset, self.data(result.cell)] = mean
        return mean_by_dataset(pd.DataFrame(scores)) if scores else pd.DataFrame()

    def common(self, cell: Cell) -> set[str]:
        """Return the settings that a sentence about this cell need not repeat."""
        of_method = {s for s in self._of_method[cell.method] if not s.startswith(OF_THE_DATA)}
        return of_method | self._of_dataset[cell.dataset]

    def _unsaid(self, cell: Cell) -> set[str]:
        joins = {s for s in cell.variant if s.startswith(("prelabel=", "embedding="))}  # these make another method
        return (self._of_method[cell.method] | {s for s in cell.variant if s.startswith(OF_THE_DATA)}) - joins
