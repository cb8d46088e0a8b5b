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


def stacks_of(plan: Plan, on_gpu: bool) -> dict[Place, tuple[Place, ...]]:
    """Return each place's stack: the places that train with it, itself included.

    Rounding depends on a stack's members, so they never depend on which folds are finished. A CPU's stacks stay within
    a repeat, so that more repeats change no earlier one.
    """
    cell = plan.cell
    on_gpu = on_gpu and wants_gpu(plan)
    size = 1
    if plan.source.fixed is not None:
        size = plan.method.stack_size(plan.source.fixed.examples, cell.labels or cell.n_labels or 0, on_gpu)
    repeats_per_stack = max(size // cell.folds, 1) if on_gpu else 1
    blocks = product(_chunks(cell.repeats, repeats_per_stack), _chunks(cell.folds, size))
    stacks = [tuple(product(repeats, folds)) for repeats, folds in blocks]
    return {place: stack for stack in stacks for place in stack}


def wants_gpu(plan: Plan) -> bool:
    """Tell whether a cell has a network that would take a GPU if there is one."""
    return bool(plan.accelerators - {"cpu"})


def _chunks(n: int, size: int) -> list[range]:
    return [range(n)[start : start + size] for start in range(0, n, size)]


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
