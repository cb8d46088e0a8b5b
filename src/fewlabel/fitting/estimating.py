"""Held-out predictions for a model that is trained on everything: a study's, or those of a short cross-validation."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Phrase
from fewlabel.core.wording import counted
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.records.current import superseded_ids
from fewlabel.records.schema import Cell
from fewlabel.records.store import Store
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.findings import Findings, assess
from fewlabel.study.plan import Candidate, Plan, Planner
from fewlabel.study.protocol_checks import most_folds
from fewlabel.study.runner import Runner
from fewlabel.study.splits import Protocol

MAX_FOLDS, FOLDS_IF_SLOW = 10, 5
MAX_QUICK_SIDE = 5000  # rows or columns
SLOW_SECONDS = 20  # from which the cost is announced, and worker processes are worth starting
SKIP = Message(
    Phrase("--no-estimate", "estimate=False"), " skips them, and so does a study of this method in the same out=."
)


@dataclass(frozen=True)
class Validation:
    """A method's held-out predictions, and where they came from."""

    assessment: Assessment
    source: str  # in words
    optimism: float = 0.0  # of its headline score, if it was chosen as the best of `n_cells`
    n_cells: int = 1


@dataclass(frozen=True)
class NotValidated:
    """Why a method has no held-out predictions."""

    reason: str


@dataclass(frozen=True)
class Validator:
    """Where a fit gets its held-out predictions: from a stored study if that has them, or else by cross-validation."""

    planner: Planner
    study: Store | None = None
    data_fingerprint: str = ""  # by which the study knows the data
    cross_validate: bool = True
    workers: int | None = None
    say: Callable[[str], None] | None = None  # is told what cross-validating will cost, where it is slow

    def validation(
        self, candidate: Candidate, dataset: Dataset, protocol: Protocol, seconds: float
    ) -> Validation | NotValidated:
        """Return held-out predictions for the labels of `dataset`. One fit takes `seconds`."""
        short = _short_protocol(protocol, dataset)
        try:
            plan = next(self.planner.plans(candidate, dataset, short, repeats=1, twins=False))
        except InputError:
            if not dataset.scorable.any():
                return NotValidated("a model chose all its labels")
            return NotValidated(f"some {dataset.outcome.stratum_noun} has too few labels to hold any out")
        if self.study and (found := self._from_study(self.study, plan.cell, protocol)):
            return found
        if not self.cross_validate:
            return NotValidated("estimating was turned off")
        return self._cross_validated(plan, seconds * plan.cell.folds)

    def _from_study(self, store: Store, planned: Cell, protocol: Protocol) -> Validation | None:
        """Return the study's fullest cell of these data, this method and this budget, by the design asked for."""
        cells, code_fingerprint = store.cells(), planned.code_fingerprint
        outdated = superseded_ids(cells)
        alike = [
            cell
            for cell in cells
            if (cell.data_fingerprint, cell.labels) == (self.data_fingerprint, protocol.labels)
            and (cell.labels is None or cell.settings["protocol"]["sampling"] == protocol.sampling)
            and cell.settings["protocol"].get("splits") == protocol.settings().get("splits")
            and cell.cell_id not in outdated
        ]
        own = [store.result(cell) for cell in alike if cell.code_fingerprint == code_fingerprint]
        if not (complete := [result for result in own if result.complete]):
            return None
        result = max(complete, key=lambda result: len(result.records))
        result = replace(result, cell=replace(result.cell, subgroups=result.cell.subgroups | planned.subgroups))
        found = Validation(
            assess(result), f"the earlier run in {store.folder.resolve().name}, {_folds_text(result.cell)}"
        )
        rivals = [store.result(cell) for cell in alike if cell.pairing == result.cell.pairing]
        for answer in Findings(rivals).answers:
            if answer.best.cell.code_fingerprint == code_fingerprint:
                return replace(found, optimism=answer.optimism, n_cells=answer.n_cells)
        return found

    def _cross_validated(self, plan: Plan, seconds: float) -> Validation | NotValidated:
        """Run the plan's folds, which take `seconds` in all, and keep no record of them."""
        is_slow = seconds > SLOW_SECONDS
        if self.say and is_slow:
            cost = f"{seconds / 60:.0f} minutes" if seconds > 120 else f"{round(seconds, -1):.0f} seconds"
            self.say(f"Estimating how good it is takes {plan.cell.folds} more fits: about {cost} on one core. " + SKIP)
        with tempfile.TemporaryDirectory() as folder:
            runner = Runner([plan], Store(Path(folder)))
            execute = runner.on_this_machine(self.workers if is_slow else 1)
            runner.run(execute, progress=bool(self.say) and is_slow)
            result = runner.store.result(plan.cell)
        if not result.complete:
            return NotValidated(f"a fold failed ({next(iter(result.failures.values())).rstrip('.')})")
        return Validation(assess(result), f"cross-validation on its own labels, {_folds_text(plan.cell)}")


def _short_protocol(protocol: Protocol, dataset: Dataset) -> Protocol:
    """Return few folds, and no budget: `dataset` has only the labels that the model is given."""
    if protocol.design is not None and protocol.labels is None:  # a budget may leave a given fold nothing to test
        return protocol
    is_quick = isinstance(dataset.examples, Table) and max(dataset.examples.frame.shape) <= MAX_QUICK_SIDE
    folds = min(protocol.folds, MAX_FOLDS if is_quick else FOLDS_IF_SLOW, most_folds(dataset))
    return replace(protocol, folds=max(folds, 2), design=None, labels=None)


def _folds_text(cell: Cell) -> str:
    folds = counted(cell.folds, {"random": "fold", "given": "given split", "sites": "left-out site"}[cell.design])
    return f"{folds} x {cell.repeats} repeats" if cell.repeats > 1 else folds
