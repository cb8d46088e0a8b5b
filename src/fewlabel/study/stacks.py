"""Which folds of a cell train together, and having them trained."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from fewlabel.methods.base import Method
from fewlabel.parts.context import FitContext, Postponed, Seat
from fewlabel.study.fold import fit_method
from fewlabel.study.plan import Plan
from fewlabel.study.splits import Split

Place = tuple[int, int]  # a repeat and a fold


def stacks_of(plan: Plan, on_gpu: bool) -> dict[Place, tuple[Place, ...]]:
    """Return the places that train with each. Rounding depends on those, so they never depend on what is finished.

    A CPU's stacks stay within a repeat, so that more repeats change no earlier one.
    """
    cell, on_gpu = plan.cell, on_gpu and bool(plan.accelerators - {"cpu"})
    n_labels = cell.labels or cell.n_labels or 0
    size = plan.method.stack_size(dataset.examples, n_labels, on_gpu) if (dataset := plan.source.fixed) else 1
    repeats = _runs(cell.repeats, max(size // cell.folds, 1) if on_gpu else 1)
    stacks = (tuple(product(*ranges)) for ranges in product(repeats, _runs(cell.folds, size)))
    return {place: stack for stack in stacks for place in stack}


def _runs(n: int, size: int) -> list[range]:
    return [range(n)[start : start + size] for start in range(0, n, size)]


def seats_after_training(
    method: Method, unlabelled: str, folds: Iterable[tuple[Split, int]], context: FitContext
) -> dict[int, Seat]:
    """Train the networks of these splits and seeds together. A fold that is like no other gets no seat."""
    from fewlabel.nn.stacking import train_together

    members = []
    for split, seed in folds:
        try:
            fit_method(method, unlabelled, split, seed, replace(context, seat=Seat()))
        except Postponed as postponed:
            members.append(postponed.training)
    return {number: Seat(module) for number, module in train_together(members).items()}
