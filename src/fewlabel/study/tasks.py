"""The unit of parallel work: one fold of one or more cells that have the same split, or a stack of a cell's folds."""

import os
import shutil
import time
import traceback
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from fewlabel.core.errors import InputError, TrainingError
from fewlabel.data.dataset import Dataset
from fewlabel.methods.context import Checkpoints, FitContext, Postponed, Seat, SharedFits, StageCache
from fewlabel.stats.records import Cell, FoldRecord
from fewlabel.study.fold import fit_method, run_fold
from fewlabel.study.identity import Fingerprints, library_versions
from fewlabel.study.plan import Plan
from fewlabel.study.splits import Split, make_split, method_seed
from fewlabel.study.store import Store

MOST_IN_A_REPEAT = 10  # a larger stack is a GPU's, and may span repeats

Place = tuple[int, int]  # a repeat and a fold
Fold = tuple[Plan, int, int]  # a cell, a repeat and a fold


@dataclass(frozen=True)
class Task:
    plans: list[Plan]
    places: list[Place]  # that lack a record
    stack: tuple[Place, ...] = ()  # if a cell's folds train together: those places, and the finished ones beside them

    @property
    def wants_gpu(self) -> bool:
        return any(plan.accelerators - {"cpu"} for plan in self.plans)

    def on(self, source: Any) -> "Task":
        """Return this task with other data. With None it can be sent to a process that has them already."""
        return replace(self, plans=[replace(plan, source=source) for plan in self.plans])


def batch_key(plan: Plan) -> str:
    """Quick cells with the same splits run together, where they can share fits. A cell with a network runs alone."""
    return plan.cell.cell_id if plan.accelerators else plan.cell.pairing


def make_tasks(folds: Iterable[Fold], on_gpu: bool) -> list[Task]:
    """Return the slow tasks first."""
    grouped: dict[tuple[str, tuple[Place, ...]], list[Fold]] = defaultdict(list)
    sizes = cache(lambda plan: _stack_size(plan, on_gpu and bool(plan.accelerators - {"cpu"})))
    for plan, repeat, fold in folds:
        grouped[batch_key(plan), _neighbours(plan.cell, repeat, fold, sizes(plan))].append((plan, repeat, fold))
    tasks = [
        Task(list(dict.fromkeys(one[0] for one in same)), sorted({one[1:] for one in same}), stack * (len(stack) > 1))
        for (_, stack), same in grouped.items()
    ]
    return sorted(tasks, key=lambda task: not task.plans[0].accelerators)


def _stack_size(plan: Plan, on_gpu: bool) -> int:
    return plan.method.stack_size(plan.source.examples, on_gpu) if isinstance(plan.source, Dataset) else 1


def _neighbours(cell: Cell, repeat: int, fold: int, size: int) -> tuple[Place, ...]:
    """Return the places of a fold's stack. Rounding depends on those, so they never depend on what is finished.

    A CPU's stacks stay within a repeat, so that more repeats change no earlier one.
    """
    n_repeats = size // cell.folds if size > MOST_IN_A_REPEAT and size > cell.folds else 1
    repeats = range(cell.repeats)[repeat - repeat % n_repeats :][:n_repeats]
    return tuple(product(repeats, range(cell.folds)[fold - fold % size :][:size]))


def run_task(task: Task, store: Store, gpu: int = 0) -> None:
    """Write a record or a note of failure for each cell and place. Only a failure to write is raised."""
    first = task.plans[0]
    # Another command may be on the same fold. A slow fold waits for it; a quick one would at worst be written twice.
    name = "{}-r{}f{}".format(first.cell.cell_id, *(task.stack or task.places)[0])
    with store.lock(name) if first.accelerators else nullcontext():
        left = {
            place: [plan for plan in task.plans if not isinstance(store.read(plan.cell.cell_id, *place), FoldRecord)]
            for place in task.places
        }
        head_starts = _train_stack(first, task.stack, store, gpu) if task.stack and any(left.values()) else {}
        for place, plans in left.items():
            split, shared = make_split(first.source, first.protocol, *place), SharedFits()
            for plan in plans:
                context = replace(_context(plan, place, store, gpu), shared=shared)
                _run_cell(plan, place, split, store, context, head_starts.get(place))
        if task.stack:
            shutil.rmtree(_stack_checkpoints(first, task.stack, store).folder, ignore_errors=True)


class _HeadStart(NamedTuple):
    """What a fold gets from its stack."""

    seat: Seat
    seconds: float
    devices: set[str]


def _train_stack(plan: Plan, places: tuple[Place, ...], store: Store, gpu: int) -> dict[Place, _HeadStart]:
    """If the stack fails, each fold trains alone, so that one fold's fault fails no other."""
    from fewlabel.nn.stacking import train_together

    checkpoints, devices = _stack_checkpoints(plan, places, store), set[str]()
    context = FitContext(threads=1, gpu=gpu, checkpoints=checkpoints, seat=Seat(), devices=devices)
    members, start = [], time.perf_counter()
    try:
        for place in places:
            split, seed = make_split(plan.source, plan.protocol, *place), method_seed(plan.protocol, *place)
            try:
                fit_method(plan.method, plan.unlabelled, split, seed, context)
            except Postponed as postponed:
                members.append(postponed.training)
        trained = train_together(members)
    except (InputError, TrainingError, MemoryError, RuntimeError):  # the last when a GPU's memory runs out
        return {}
    seconds = (time.perf_counter() - start) / max(len(trained), 1)
    return {places[number]: _HeadStart(Seat(module), seconds, devices) for number, module in trained.items()}


def _stack_checkpoints(plan: Plan, places: tuple[Place, ...], store: Store) -> Checkpoints:
    return _checkpoints(store.path(plan.cell.cell_id, *places[0], f"-stack{len(places)}.checkpoints"))


def _checkpoints(folder: Path) -> Checkpoints:
    return Checkpoints(folder, float(os.environ.get("FEWLABEL_CHECKPOINT_SECONDS", Checkpoints.seconds)))


def _context(plan: Plan, place: Place, store: Store, gpu: int) -> FitContext:
    stages = StageCache(
        store.folder / "stages", lambda parts: Fingerprints().of([parts, library_versions(plan.method)])
    )
    checkpoints = _checkpoints(store.path(plan.cell.cell_id, *place, ".checkpoints"))
    return FitContext(threads=1, gpu=gpu, checkpoints=checkpoints, stages=stages)


def _run_cell(
    plan: Plan, place: Place, split: Split, store: Store, context: FitContext, head_start: _HeadStart | None
) -> None:
    assert context.shared and context.stages and context.checkpoints
    seat, seconds, devices = head_start or (None, 0.0, set())
    seed, saved = method_seed(plan.protocol, *place), context.shared.seconds_saved
    try:
        record = run_fold(
            plan.method, plan.unlabelled, split, seed, *place, replace(context, seat=seat, devices=devices)
        )
    except Exception as error:
        cause = str(error) if isinstance(error, InputError | TrainingError) else f"{type(error).__name__}: {error}"
        store.write_failure(plan.cell.cell_id, *place, cause, traceback.format_exc())
        return
    seconds += record.seconds + context.shared.seconds_saved - saved + context.stages.seconds_saved
    store.write(plan.cell, replace(record, seconds=seconds, device="; ".join(sorted(devices))))
    shutil.rmtree(context.checkpoints.folder, ignore_errors=True)
