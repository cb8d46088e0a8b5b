"""Which folds of a cell train together as a stack, and fitting them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from fewlabel.methods.base import Method, seeded
from fewlabel.parts.context import FitContext
from fewlabel.study.fold import Fit, training_data
from fewlabel.study.plan import Plan
from fewlabel.study.splits import Split

Place = tuple[int, int]  # a repeat and a fold


def stacks_of(plan: Plan, card_bytes: int, repeats_per_job: int | None = None) -> dict[Place, tuple[Place, ...]]:
    """Return each place's stack on a card with so much memory, or with 0 on a CPU: the places that train with it.

    Rounding depends on a stack's members, so they never depend on which folds are finished. A CPU's stacks stay within
    a repeat, so that more repeats change no earlier one. None reaches into the repeats of a launcher's other jobs.
    """
    cell = plan.cell
    card_bytes = card_bytes if wants_gpu(plan) else 0
    size = 1
    if plan.accelerators:
        size = plan.method.stack_size(plan.source.whole().examples, cell.labels or cell.n_labels or 0, card_bytes)
    repeats_per_stack = max(size // cell.folds, 1) if card_bytes else 1
    of_jobs = _chunks(range(cell.repeats), repeats_per_job or cell.repeats)
    together = [repeats for of_job in of_jobs for repeats in _chunks(of_job, repeats_per_stack)]
    stacks = [tuple(product(*block)) for block in product(together, _chunks(range(cell.folds), size))]
    return {place: stack for stack in stacks for place in stack}


def wants_gpu(plan: Plan) -> bool:
    """Tell whether a cell has a network that would take a GPU if there is one."""
    return bool(plan.accelerators - {"cpu"})


def _chunks(numbers: range, size: int) -> list[range]:
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def fit_together(method: Method, unlabelled: str, folds: Iterable[tuple[Split, int]], context: FitContext) -> list[Fit]:
    """Do what `fit_method` does for each split and seed: prepare each, run one training loop, and finish each."""
    from fewlabel.nn.stacking import run_together

    fits, trainings = [], []
    for split, seed in folds:
        examples, y, groups = training_data(split, unlabelled)
        copy = seeded(method, seed, replace(context, outcome=split.dataset.outcome))
        trainings.append(copy.prepare_training(examples, y.copy(), groups))
        fits.append(Fit(copy, y))
    run_together(trainings, context)
    for fit, training in zip(fits, trainings, strict=True):
        fit.method.finish_training(training)
    return fits
