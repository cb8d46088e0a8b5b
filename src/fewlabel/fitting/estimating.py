"""Held-out predictions for a model that is trained on everything: a study's, or those of a short cross-validation."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.wording import counted
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.outcomes.base import UNLABELED
from fewlabel.records.current import superseded_ids
from fewlabel.records.schema import Cell
from fewlabel.records.store import Store
from fewlabel.stats.by_class import ClassAssessment
from fewlabel.stats.findings import Findings
from fewlabel.study.plan import Candidate, Plan, Planner
from fewlabel.study.runner import Runner
from fewlabel.study.splits import Protocol

MAX_FOLDS, FOLDS_IF_SLOW = 10, 5
MAX_QUICK_SIDE = 5000  # rows or columns
SLOW_SECONDS = 20  # from which the cost is announced, and worker processes pay


@dataclass(frozen=True)
class Validation:
    assessment: ClassAssessment
    source: str  # in words
    optimism: float = 0.0  # of its headline score, if it was chosen as the best of `n_cells`
    n_cells: int = 1


class NoValidation(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Validator:
    """Where a fit gets its held-out predictions: from a stored study if that has them, or else by cross-validation."""

    planner: Planner
    study: Store | None = None
    data_fingerprint: str = ""  # by which the study knows the data
    cross_validate: bool = True
    workers: int | None = None
    say: Callable[[str], None] | None = None  # is told what cross-validating will cost, where it is slow

    def validation(self, candidate: Candidate, dataset: Dataset, protocol: Protocol, seconds: float) -> Validation:
        """Return held-out predictions for the labels of `dataset`, or raise NoValidation. A fit takes `seconds`."""
        plan = short_plan(self.planner, candidate, dataset, protocol)
        if self.study and (
            found := from_study(self.study, plan.cell.code_fingerprint, self.data_fingerprint, protocol)
        ):
            return found
        if not self.cross_validate:
            raise NoValidation("estimating was turned off")
        return cross_validated(plan, seconds, self.workers, self.say)


def short_plan(planner: Planner, candidate: Candidate, dataset: Dataset, protocol: Protocol) -> Plan:
    """Plan one repeat on the labels that the model is given, which are those of `dataset`."""
    if protocol.design is None or protocol.labels is not None:  # a budget may leave a given fold nothing to test
        subjects = (dataset.ids if dataset.groups is None else dataset.groups)[dataset.y_scored != UNLABELED]
        is_quick = isinstance(rows := dataset.examples, Table) and max(rows.frame.shape) <= MAX_QUICK_SIDE
        folds = min(protocol.folds, MAX_FOLDS if is_quick else FOLDS_IF_SLOW, len(np.unique(subjects)))
        protocol = replace(protocol, folds=max(folds, 2), design=None)
    try:
        return next(planner.plans(candidate, dataset, replace(protocol, labels=None), repeats=1, twins=False))
    except InputError as error:
        too_few = "some class has too few labels to hold any out"
        raise NoValidation(
            "a model chose all its labels" if dataset.y_scored.max() == UNLABELED else too_few
        ) from error


def from_study(store: Store, code_fingerprint: str, data_fingerprint: str, protocol: Protocol) -> Validation | None:
    """Return the study's fullest cell of these data, this method and this budget, by the design that was asked for."""
    cells = store.cells()
    outdated = superseded_ids(cells)
    alike = [
        cell
        for cell in cells
        if (cell.data_fingerprint, cell.labels) == (data_fingerprint, protocol.labels)
        and (cell.labels is None or cell.settings["protocol"]["sampling"] == protocol.sampling)
        and cell.settings["protocol"].get("splits") == protocol.settings().get("splits")
        and cell.cell_id not in outdated
    ]
    own = [store.result(cell) for cell in alike if cell.code_fingerprint == code_fingerprint]
    if not (complete := [result for result in own if result.complete]):
        return None
    result = max(complete, key=lambda result: len(result.records))
    rivals = [store.result(cell) for cell in alike if cell.pairing == result.cell.pairing]
    found = Validation(
        ClassAssessment(result), f"the study in {store.folder.resolve().name}, {_folds_text(result.cell)}"
    )
    for answer in Findings(rivals).answers:
        if answer.best.cell.code_fingerprint == code_fingerprint:
            return replace(found, optimism=answer.optimism, n_cells=answer.n_cells)
    return found


def cross_validated(
    plan: Plan, seconds_a_fit: float, workers: int | None, say: Callable[[str], None] | None
) -> Validation:
    """Run the plan's folds, and keep no record of them."""
    seconds = seconds_a_fit * plan.cell.folds
    if say and seconds > SLOW_SECONDS:
        cost = f"{seconds / 60:.0f} minutes" if seconds > 120 else f"{round(seconds, -1):.0f} seconds"
        say(
            f"Estimating how good it is takes {plan.cell.folds} more fits: about {cost} on one core. --no-estimate "
            "skips them, and so does a study of this method in the same out=."
        )
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner([plan], Store(Path(folder)))
        execute = runner.on_this_machine(workers if seconds > SLOW_SECONDS else 1)
        runner.run(execute, progress=bool(say) and seconds > SLOW_SECONDS)
        result = runner.store.result(plan.cell)
    if not result.complete:
        raise NoValidation(f"a fold failed ({next(iter(result.failures.values())).rstrip('.')})")
    return Validation(ClassAssessment(result), f"cross-validation on its own labels, {_folds_text(plan.cell)}")


def _folds_text(cell: Cell) -> str:
    folds = {"random": "fold", "given": "given split", "sites": "left-out site"}[cell.design]
    return counted(cell.folds, folds) + f" x {cell.repeats} repeats" * (cell.repeats > 1)
