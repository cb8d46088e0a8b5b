"""Finding the folds that a study lacks, and having them computed."""

import sys
from collections.abc import Callable, Sequence
from itertools import product

from tqdm import tqdm

from fewlabel.core.wording import counted
from fewlabel.records.current import superseded_ids
from fewlabel.records.schema import CellResult
from fewlabel.records.store import Store
from fewlabel.study.plan import Plan
from fewlabel.study.tasks import Fold
from fewlabel.study.workers import run_folds

Executor = Callable[[list[Fold], tqdm], None]  # writes a record or a note of failure for each fold


class Runner:
    """Compares the cells of a study with its folder, and has the `missing` folds computed."""

    def __init__(self, plans: Sequence[Plan], store: Store) -> None:
        self.plans, self.store = plans, store
        self._before = [store.result(plan.cell) for plan in plans]
        self.missing: list[Fold] = []
        for plan, result in zip(plans, self._before, strict=True):
            self.missing += missing_folds(plan, result)

    def announcement(self) -> list[str]:
        """Say what will be recomputed, what will be set aside, and how much is left."""
        lines = [
            f"{cause} It will be recomputed."
            for result in self._before
            for place, cause in result.failures.items()
            if self.store.path(result.cell.cell_id, *place).exists()
        ]
        stored = self.store.cells()
        outdated = superseded_ids([*stored, *(plan.cell for plan in self.plans)]) - superseded_ids(stored)
        if outdated:
            lines.append(
                "The data or code have changed, so they are tested afresh. The results of "
                f"{counted(len(outdated), 'earlier configuration')} are kept, but hidden."
            )
        total = sum(plan.cell.folds * plan.cell.repeats for plan in self.plans)
        left, size = len(self.missing), counted(len(self.plans), "configuration")
        (folds, repeats), *others = {(plan.cell.folds, plan.cell.repeats) for plan in self.plans}
        if others:
            size += f", {total} folds in all"
        else:
            size += f" x {counted(folds, 'fold')}" + (f" x {repeats} repeats" if repeats > 1 else "")
        return [*lines, f"{size}: {total - left} already done, {left} to compute."]

    def run(self, execute: Executor, progress: bool = True) -> None:
        """Register the cells, forget earlier failures, and have `execute` compute the missing folds."""
        for plan in self.plans:
            self.store.register(plan.cell)
        for plan, repeat, fold in self.missing:
            self.store.path(plan.cell.cell_id, repeat, fold, ".failed").unlink(missing_ok=True)
        if self.missing:
            pause = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30  # a log gets a line now and then
            with tqdm(
                total=len(self.missing), unit="fold", smoothing=0.05, mininterval=pause, disable=not progress
            ) as bar:
                execute(self.missing, bar)

    def on_this_machine(self, workers: int | None) -> Executor:
        """Return an executor that uses local processes. `workers=None` takes every core that memory allows."""

        def execute(folds: list[Fold], bar: tqdm) -> None:
            run_folds(folds, self.store, workers, bar.update)

        return execute


def missing_folds(plan: Plan, result: CellResult) -> list[Fold]:
    """Return the folds of a cell that have no record, the failed ones included."""
    finished = {(record.repeat, record.fold) for record in result.records}
    return [(plan, *fold) for fold in product(range(plan.cell.repeats), range(plan.cell.folds)) if fold not in finished]
