"""Verdicts: each semi-supervised cell against its twin, or any method against another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewlabel.core.messages import Message, Setting
from fewlabel.records.held_out import HeldOut
from fewlabel.records.schema import Cell, CellResult
from fewlabel.records.selection import Selection, rivals_of
from fewlabel.stats.comparison import Comparison, Paired, verdict_word
from fewlabel.stats.multipliers import Multiplier, label_multipliers
from fewlabel.stats.settling import HeadToHead, disagreement


@dataclass(frozen=True)
class Verdict:
    """Whether `cell` is better than `other` by one metric."""

    cell: Cell
    other: Cell
    metric: str
    comparison: Comparison
    repeats: int  # that both cells have finished
    scores: tuple[float, float]  # of the two cells, on those repeats
    p_value: float = 1.0  # after Holm's correction
    n_comparisons: int = 1  # that the correction ran over
    disagreement: float | None = None  # on the unlabelled cases
    head_to_head: HeadToHead | None = None  # of the two, if labels were drawn to settle it

    @property
    def word(self) -> str:
        """The verdict in a word: "helps", "hurts" or "unclear"."""
        return verdict_word(self.comparison.gain, self.p_value)

    @property
    def is_headline(self) -> bool:
        """Whether its metric is the cell's headline."""
        return self.metric == self.cell.headline.key

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval, cut to what two scores can differ by."""
        gain, margin = self.comparison.gain, self.comparison.margin
        return max(gain - margin, -self._span), min(gain + margin, self._span)

    @property
    def detectable(self) -> float | None:
        """The least gain that would be found 80% of the time, or None if no possible gain would be."""
        gain = self.comparison.detectable(self.n_comparisons)
        return gain if gain <= self._span else None

    @property
    def _span(self) -> float:
        return self.cell.outcome.metrics[self.metric].span


@dataclass(frozen=True)
class NoVerdict:
    """Why a cell cannot be compared."""

    cell: Cell
    reason: str
    twin_is_missing: bool = False  # then `cell.command` adds it


@dataclass(frozen=True)
class Verdicts:
    """All the verdicts of one kind of comparison in a study."""

    given: list[Verdict]  # for each pair of cells, the headline metric first
    withheld: list[NoVerdict]
    multipliers: list[Multiplier] = field(default_factory=list)  # against twins only


def twin_verdicts(results: Sequence[CellResult]) -> Verdicts:
    """Compare each cell that used unlabelled data with its twin."""
    by_id = {result.cell.cell_id: result for result in results}
    pairs, withheld = [], []
    for result in results:
        cell = result.cell
        if cell.twin_id is None:
            continue
        if result.records and not any(record.n_unlabelled for record in result.records):
            reason = Message("Every case has a label. Set ", Setting("protocol.labels"), " to hide some.")
            withheld.append(NoVerdict(cell, reason))
        elif cell.twin_id not in by_id:
            withheld.append(NoVerdict(cell, "The run without unlabelled data is missing.", twin_is_missing=True))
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
        outcome, ours, theirs = first.cell.outcome, first.of_repeats(repeats), second.of_repeats(repeats)
        paired = Paired(HeldOut(ours), HeldOut(theirs))
        if not outcome.can_score(paired.first.y):
            withheld.append(NoVerdict(first.cell, f"Some {outcome.stratum_noun} is in no test fold."))
            continue
        share = disagreement(ours.records, theirs.records) if first.cell.pairing == second.cell.pairing else None
        for metric in outcome.compared(first.cell.kind):
            comparison = paired.compare(metric.key)
            scores = _mean(ours, metric.key), _mean(theirs, metric.key)
            verdict = Verdict(first.cell, second.cell, metric.key, comparison, len(repeats), scores, disagreement=share)
            given.append(verdict)
    return Verdicts(_holm(given), withheld)


def _mean(result: CellResult, metric: str) -> float:
    return float(np.mean([score for score in result.scores(metric) if score is not None] or [np.nan]))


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
    """Adjust p-values by Holm's step-down method.

    >>> holm([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    n_left = np.arange(len(p_values), 0, -1)
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * n_left)
    return adjusted.clip(max=1).tolist()
