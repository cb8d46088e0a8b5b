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
from fewlabel.methods.context import Checkpoints, FitContext, SharedFits, StageCache
from fewlabel.stats.records import FoldRecord
from fewlabel.study.fold import run_fold
from fewlabel.study.identity import Fingerprints, library_versions
from fewlabel.study.plan import Plan
from fewlabel.study.splits import Split, make_split, method_seed
from fewlabel.study.store import Store

Fold = tuple[Plan, int, int]  # a cell, a repeat and a fold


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


def batch_key(plan: Plan) -> str:
    """Quick cells with the same splits run together, where they can share fits. A cell with a network runs alone."""
    return plan.cell.cell_id if plan.accelerators else plan.cell.pairing


def make_tasks(folds: Iterable[Fold]) -> list[Task]:
    """Return the slow tasks first."""
    grouped: dict[tuple[str, int, int], list[Plan]] = defaultdict(list)
    for plan, repeat, fold in folds:
        grouped[batch_key(plan), repeat, fold].append(plan)
    tasks = [Task(plans, repeat, fold) for (_, repeat, fold), plans in grouped.items()]
    return sorted(tasks, key=lambda task: not task.plans[0].accelerators)


def run_task(task: Task, store: Store, gpu: int = 0) -> None:
    """Write a record or a note of failure for each cell. Only a failure to write is raised."""
    first, shared = task.plans[0], SharedFits()
    split = make_split(first.source, first.protocol, task.repeat, task.fold)
    # Another command may be on the same fold. A slow fold waits for it; a quick one would at worst be written twice.
    lock = store.lock(f"{first.cell.cell_id}-r{task.repeat}f{task.fold}") if first.accelerators else nullcontext()
    with lock:
        for plan in task.plans:
            if not isinstance(store.read(plan.cell.cell_id, task.repeat, task.fold), FoldRecord):
                _run_cell(plan, task, split, store, shared, gpu)


def _run_cell(plan: Plan, task: Task, split: Split, store: Store, shared: SharedFits, gpu: int) -> None:
    place = plan.cell.cell_id, task.repeat, task.fold
    seconds = float(os.environ.get("FEWLABEL_CHECKPOINT_SECONDS", Checkpoints.seconds))
    checkpoints = Checkpoints(store.path(*place, ".checkpoints"), seconds)
    stages = StageCache(
        store.folder / "stages", lambda parts: Fingerprints().of([parts, library_versions(plan.method)])
    )
    context = FitContext(threads=1, gpu=gpu, checkpoints=checkpoints, shared=shared, stages=stages)
    seed, saved = method_seed(plan.protocol, task.repeat, task.fold), shared.seconds_saved
    try:
        record = run_fold(plan.method, plan.unlabelled, split, seed, task.repeat, task.fold, context)
    except Exception as error:
        cause = str(error) if isinstance(error, InputError | TrainingError) else f"{type(error).__name__}: {error}"
        store.write_failure(*place, cause, traceback.format_exc())
        return
    store.write(
        plan.cell, replace(record, seconds=record.seconds + shared.seconds_saved - saved + stages.seconds_saved)
    )
    shutil.rmtree(checkpoints.folder, ignore_errors=True)
