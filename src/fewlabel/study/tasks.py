"""The unit of parallel work: one fold of one or more cells that have the same split, or a stack of a cell's folds."""

import os
import shutil
import time
import traceback
from bdb import BdbQuit
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from fewlabel.core.errors import InputError, TrainingError, message_of
from fewlabel.core.wording import WARNING
from fewlabel.parts.context import Checkpoints, FitContext, LogFolder, SharedFits, StageCache
from fewlabel.records.schema import FoldRecord
from fewlabel.records.store import Store
from fewlabel.study.fingerprints import Fingerprints, library_versions
from fewlabel.study.fold import Fit, run_fold, score_fold
from fewlabel.study.plan import Plan
from fewlabel.study.splits import Split, make_split, method_seed
from fewlabel.study.stacks import Place, fit_together, stacks_of, wants_gpu

Fold = tuple[Plan, int, int]  # a cell, a repeat and a fold


class CardLost(TrainingError):
    """A failure has left this process unable to use its GPU. `rest` are the tasks that another must do."""

    def __init__(self, rest: list["Task"]) -> None:
        super().__init__("An error on the GPU left it unusable for this process. Run the same command to go on.")
        self.rest = rest


@dataclass(frozen=True)
class Task:
    """What a worker is handed at once. All its cells have the same splits."""

    plans: list[Plan]
    places: list[Place]  # that lack a record
    stack: tuple[Place, ...] = ()  # if a cell's folds train together: those places, and the finished ones beside them
    notes: tuple[str, ...] = ()  # for each fold's record

    @property
    def n_folds(self) -> int:
        """How many records it writes."""
        return len(self.plans) * len(self.places)

    def alone(self, cause: str) -> list["Task"]:
        """Return a task for each fold of a stack that has failed, so that one fold's fault fails no other."""
        note = f"{WARNING}It trained alone, since its stack of {len(self.stack)} folds failed: {cause}"
        return [Task(self.plans, [place], notes=(note,)) for place in self.places]

    def on(self, source: Any) -> "Task":
        """Return this task with other data. With None it can be sent to a process that has them already."""
        return replace(self, plans=[replace(plan, source=source) for plan in self.plans])


def batch_key(plan: Plan) -> str:
    """Return a key that is equal for the cells that run in one task.

    Quick cells with the same splits run together, where they can share fits. A cell with a network runs alone.
    """
    return plan.cell.cell_id if plan.accelerators else plan.cell.pairing


def make_tasks(folds: Iterable[Fold], card_bytes: int, repeats_per_job: int | None = None) -> list[Task]:
    """Group the folds that run together into tasks, with the slow tasks first."""
    grouped: dict[tuple[str, tuple[Place, ...]], list[Fold]] = defaultdict(list)
    stacks = cache(stacks_of)
    for plan, repeat, fold in folds:
        grouped[batch_key(plan), stacks(plan, card_bytes, repeats_per_job)[repeat, fold]].append((plan, repeat, fold))
    tasks = []
    for (_, stack), together in grouped.items():
        plans = list(dict.fromkeys(plan for plan, _, _ in together))
        places = sorted({(repeat, fold) for _, repeat, fold in together})
        tasks.append(Task(plans, places, stack if len(stack) > 1 else ()))
    return sorted(tasks, key=lambda task: not task.plans[0].accelerators)


def run_task(task: Task, store: Store, gpu: int = 0) -> None:
    """Write a record or a note of failure for each cell and place. Only a failure to write is raised, and CardLost."""
    first = task.plans[0]
    # Another command may be on the same fold. A slow fold waits for it; a quick one would at worst be written twice.
    repeat, fold = (task.stack or task.places)[0]
    with store.lock(f"{first.cell.cell_id}-r{repeat}f{fold}") if first.accelerators else nullcontext():
        left = {
            place: [plan for plan in task.plans if not isinstance(store.read(plan.cell.cell_id, *place), FoldRecord)]
            for place in task.places
        }
        stacked: dict[Place, _StackedFit] | str = {}
        if task.stack and any(left.values()):
            stacked = _fit_stack(first, task.stack, store, gpu)
        if not isinstance(stacked, str):
            for place, plans in left.items():
                split = make_split(first.source, first.protocol, *place)
                shared = SharedFits()
                for plan in plans:
                    context = replace(_context(plan, place, store, gpu), shared=shared, notes=list(task.notes))
                    _run_cell(plan, place, split, store, context, stacked.get(place))
        if task.stack:
            shutil.rmtree(_stack_checkpoints(first, task.stack, store).folder, ignore_errors=True)
    rest = task.alone(stacked) if isinstance(stacked, str) else []
    while not _is_card_lost(first):
        if not rest:
            return
        try:
            run_task(rest.pop(0), store, gpu)
        except CardLost:
            break
    raise CardLost(rest)


def _is_card_lost(plan: Plan) -> bool:
    if not wants_gpu(plan):
        return False
    from fewlabel.nn.devices import is_card_lost

    return is_card_lost()


class _StackedFit(NamedTuple):
    fit: Fit
    seconds: float  # its share of the stack's
    devices: set[str]


def _fit_stack(plan: Plan, places: tuple[Place, ...], store: Store, gpu: int) -> dict[Place, _StackedFit] | str:
    """Return each fold's fit, or why the stack failed."""
    devices: set[str] = set()
    checkpoints = _stack_checkpoints(plan, places, store)
    context = replace(_context(plan, places[0], store, gpu), checkpoints=checkpoints, devices=devices, logs=None)
    folds = ((make_split(plan.source, plan.protocol, *place), method_seed(plan.protocol, *place)) for place in places)
    start = time.perf_counter()
    try:
        fits = fit_together(plan.method, plan.unlabelled, folds, context)
    except (InputError, TrainingError, MemoryError, RuntimeError) as error:  # the last when a GPU's memory runs out
        return message_of(error).partition("\n")[0][:200] or type(error).__name__
    seconds = (time.perf_counter() - start) / len(fits)
    return {place: _StackedFit(fit, seconds, devices) for place, fit in zip(places, fits, strict=True)}


def _stack_checkpoints(plan: Plan, places: tuple[Place, ...], store: Store) -> Checkpoints:
    return _checkpoints(store.path(plan.cell.cell_id, *places[0], f"-stack{len(places)}.checkpoints"))


def _checkpoints(folder: Path) -> Checkpoints:
    return Checkpoints(folder, float(os.environ.get("FEWLABEL_CHECKPOINT_SECONDS", Checkpoints.seconds)))


def _context(plan: Plan, place: Place, store: Store, gpu: int) -> FitContext:
    stages = StageCache(
        store.folder / "stages", lambda parts: Fingerprints().of([parts, library_versions(plan.method)])
    )
    checkpoints = _checkpoints(store.path(plan.cell.cell_id, *place, ".checkpoints"))
    logs = LogFolder(store.logs, f"{store.log_name(plan.cell)}/r{place[0]}f{place[1]}")
    return FitContext(threads=1, gpu=gpu, checkpoints=checkpoints, stages=stages, devices=set(), logs=logs)


def _run_cell(
    plan: Plan, place: Place, split: Split, store: Store, context: FitContext, stacked: _StackedFit | None
) -> None:
    """Fit one cell's fold unless its stack has, score it, and write the record or a note of failure."""
    assert context.shared and context.stages and context.checkpoints and context.devices is not None
    saved_before = context.shared.seconds_saved
    try:
        if stacked is None:
            record = run_fold(plan.method, plan.unlabelled, split, method_seed(plan.protocol, *place), *place, context)
        else:
            record = score_fold(stacked.fit, stacked.seconds, split, *place)
    except BdbQuit:  # the user quit the debugger, and wants no further fold
        raise
    except Exception as error:
        cause = error.message if isinstance(error, InputError | TrainingError) else f"{type(error).__name__}: {error}"
        store.write_failure(plan.cell.cell_id, *place, cause, traceback.format_exc())
        store.first_error = store.first_error or error
        return
    seconds = record.seconds + context.shared.seconds_saved - saved_before + context.stages.seconds_saved
    devices = context.devices if stacked is None else stacked.devices
    notes = [*record.notes, *(context.notes or [])]
    store.write(plan.cell, replace(record, seconds=seconds, device="; ".join(sorted(devices)), notes=notes))
    shutil.rmtree(context.checkpoints.folder, ignore_errors=True)
