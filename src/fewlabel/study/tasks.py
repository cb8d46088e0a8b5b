"""The unit of parallel work: one fold of one or more cells that have the same split."""

import os
import shutil
import traceback
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from fewlabel.core.errors import InputError, TrainingError
from fewlabel.core.hashing import derive_seed
from fewlabel.data.dataset import Source
from fewlabel.methods.base import Method
from fewlabel.methods.context import Checkpoints, FitContext, SharedFits
from fewlabel.methods.part import parts_in
from fewlabel.stats.records import Cell, FoldRecord
from fewlabel.study.fold import run_fold
from fewlabel.study.splits import Protocol, Split, make_split
from fewlabel.study.store import Store


@dataclass(frozen=True, eq=False)
class Plan:
    """A cell with all that it takes to compute it."""

    cell: Cell
    source: Source
    protocol: Protocol
    method: Method
    unlabelled: str
    neural: bool  # its folds are long, so each is a task of its own and keeps checkpoints

    @property
    def accelerators(self) -> set[str]:
        """What the method's networks ask to run on."""
        return set(filter(None, (part.network_accelerator() for part in parts_in(self.method))))


@dataclass(frozen=True)
class Task:
    plans: list[Plan]
    repeat: int
    fold: int

    @property
    def wants_gpu(self) -> bool:
        return any(plan.accelerators - {"cpu"} for plan in self.plans)

    def on(self, source: Any) -> "Task":
        """Return this task with other data. With None it can be sent to a process that has them already."""
        return replace(self, plans=[replace(plan, source=source) for plan in self.plans])


def make_tasks(folds: Iterable[tuple[Plan, int, int]]) -> list[Task]:
    """Put the quick cells of a split in one task, where they can share fits. Slow tasks come first."""
    grouped: dict[tuple[str, int, int], list[Plan]] = defaultdict(list)
    for plan, repeat, fold in folds:
        grouped[plan.cell.cell_id if plan.neural else plan.cell.pairing, repeat, fold].append(plan)
    tasks = [Task(plans, repeat, fold) for (_, repeat, fold), plans in grouped.items()]
    return sorted(tasks, key=lambda task: not task.plans[0].neural)


def run_task(task: Task, store: Store) -> None:
    """Write a record or a note of failure for each cell. Only a failure to write is raised."""
    first = task.plans[0]
    split = make_split(first.source, first.protocol, task.repeat, task.fold)
    # Another command may be on the same fold. A slow fold waits for it; a quick one would at worst be written twice.
    lock = store.lock(f"{first.cell.cell_id}-r{task.repeat}f{task.fold}") if first.neural else nullcontext()
    shared = SharedFits()
    with lock:
        for plan in task.plans:
            if not isinstance(store.read(plan.cell.cell_id, task.repeat, task.fold), FoldRecord):
                _run_cell(plan, task, split, store, shared)


def _run_cell(plan: Plan, task: Task, split: Split, store: Store, shared: SharedFits) -> None:
    place = plan.cell.cell_id, task.repeat, task.fold
    checkpoints = store.path(*place, ".checkpoints")
    seed = derive_seed("method", plan.protocol.seed, task.repeat, task.fold)
    saved = shared.seconds_saved
    try:
        keeping = Checkpoints(checkpoints, float(os.environ.get("FEWLABEL_CHECKPOINT_SECONDS", 30)))
        record = run_fold(
            plan.method, plan.unlabelled, split, seed, task.repeat, task.fold, FitContext(1, 0, keeping, shared)
        )
    except Exception as error:
        cause = str(error) if isinstance(error, InputError | TrainingError) else f"{type(error).__name__}: {error}"
        store.write_failure(*place, cause, traceback.format_exc())
        return
    store.write(plan.cell, replace(record, seconds=record.seconds + shared.seconds_saved - saved))
    shutil.rmtree(checkpoints, ignore_errors=True)
