"""Verdicts: each semi-supervised cell against its twin, or any method against another."""

import gc
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from fewlabel.stats.comparison import COMPARED_METRICS, Comparison, Paired
from fewlabel.stats.held_out import HeldOut
from fewlabel.stats.metrics import headline_metric
from fewlabel.stats.multipliers import Multiplier, label_multipliers
from fewlabel.stats.noise import LEVEL
from fewlabel.stats.records import Cell, CellResult, Splitting
from fewlabel.stats.selection import Selection, rivals_of
from fewlabel.stats.settling import Duel, disagreement


@dataclass(frozen=True)
class Verdict:
    cell: Cell
    other: Cell
    metric: str
    comparison: Comparison
    repeats: int  # that both cells have finished
    p_value: float = 1.0  # after Holm's correction
    n_comparisons: int = 1  # that the correction ran over
    disagreement: float | None = None  # on the unlabelled cases
    duel: Duel | None = None  # of the two, if labels were drawn to settle it

    @property
    def word(self) -> str:
        return "unclear" if self.p_value >= LEVEL else "helps" if self.comparison.gain > 0 else "hurts"

    @property
    def is_headline(self) -> bool:
        return self.metric == headline_metric(self.cell.kind)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval, cut to what two scores can differ by."""
        gain, margin = self.comparison.gain, self.comparison.margin
        return max(gain - margin, -1.0), min(gain + margin, 1.0)

    @property
    def detectable(self) -> float | None:
        """The least gain that would be found 80% of the time, or None if no possible gain would be."""
        gain = self.comparison.detectable(self.n_comparisons)
        return gain if gain <= 1 else None


@dataclass(frozen=True)
class NoVerdict:
    cell: Cell
    reason: str
    twin_is_missing: bool = False  # then `cell.command` adds it


@dataclass(frozen=True)
class Verdicts:
    given: list[Verdict]  # for each pair of cells, the headline metric first
    withheld: list[NoVerdict]
    multipliers: list[Multiplier] = field(default_factory=list)  # against twins only


def twin_verdicts(results: Sequence[CellResult]) -> Verdicts:
    by_id = {result.cell.cell_id: result for result in results}
    pairs, withheld = [], []
    for result in results:
        cell = result.cell
        if cell.twin_id is None:
            continue
        if result.records and not any(record.n_unlabelled for record in result.records):
            withheld.append(NoVerdict(cell, "Nothing is unlabelled. Set protocol.labels to hide some labels."))
        elif cell.twin_id not in by_id:
            withheld.append(NoVerdict(cell, f"Its twin, {cell.twin_method}, is missing.", twin_is_missing=True))
        else:
            pairs.append((result, by_id[cell.twin_id]))
    return replace(_judge(pairs, withheld), multipliers=label_multipliers(results))


def named_verdicts(results: Sequence[CellResult], name: str, other: str) -> Verdicts:
    """Compare each cell that `name` selects with those most like it that `other` does."""
    ours, theirs = Selection(results, name), Selection(results, other)
    pairs, withheld = [], []
    for result in ours.results:
        rivals = rivals_of(result, theirs.results, across_budgets=ours.fixes_budget or theirs.fixes_budget)
        pairs += [(result, rival) for rival in rivals]
        if not rivals and (all(result is not one for one in theirs.results) or len(ours.results) == 1):
            withheld.append(NoVerdict(result.cell, f"Unpaired: {other} was not run on the same folds and labels."))
    return _judge(pairs, withheld)


def _judge(pairs: Iterable[tuple[CellResult, CellResult]], withheld: list[NoVerdict]) -> Verdicts:
    given = []
    for first, second in pairs:
        repeats = _whole_repeats(first) & _whole_repeats(second)
        if failed := next((side for side in (first, second) if side.failures), None):
            withheld.append(NoVerdict(first.cell, f"{len(failed.failures)} folds of {failed.cell.method} failed."))
            continue
        if not repeats:
            withheld.append(NoVerdict(first.cell, f"Partial: it and {second.cell.method} share no finished repeat."))
            continue
        ours, theirs = ([record for record in side.records if record.repeat in repeats] for side in (first, second))
        paired = Paired(HeldOut(ours, Splitting.of(first.cell)), HeldOut(theirs, Splitting.of(second.cell)))
        if len(set(paired.first.y)) < paired.first.n_classes:
            withheld.append(NoVerdict(first.cell, "Some class is in no test fold."))
            continue
        share = disagreement(ours, theirs) if first.cell.pairing == second.cell.pairing else None
        for metric in dict.fromkeys([headline_metric(first.cell.kind), *COMPARED_METRICS[1:]]):
            comparison = paired.compare(metric)
            given.append(Verdict(first.cell, second.cell, metric, comparison, len(repeats), disagreement=share))
    return Verdicts(_holm(given), withheld)


def _whole_repeats(result: CellResult) -> set[int]:
    repeats = [record.repeat for record in result.records]
    return {repeat for repeat in set(repeats) if repeats.count(repeat) == result.cell.folds}


def _holm(verdicts: list[Verdict]) -> list[Verdict]:
    """Correct within a dataset, classifier, budget and metric. Over a whole study no power would be left."""
    families = defaultdict(list)
    for position, verdict in enumerate(verdicts):
        families[verdict.cell.dataset, verdict.cell.classifier, verdict.cell.labels, verdict.metric].append(position)
    adjusted = list(verdicts)
    for positions in families.values():
        for position, p_value in zip(positions, holm([verdicts[i].comparison.p_value for i in positions]), strict=True):
            adjusted[position] = replace(verdicts[position], p_value=p_value, n_comparisons=len(positions))
    return adjusted


def holm(p_values: list[float]) -> list[float]:
    from statsmodels.stats.multitest import multipletests

    gc.freeze()  # statsmodels collects garbage in every call, which would take a large study seconds
    try:
        return multipletests(p_values, method="holm")[1].tolist()
    finally:
        gc.unfreeze()
