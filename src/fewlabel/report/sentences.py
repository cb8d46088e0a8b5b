"""Verdicts in plain words."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from fewlabel.records.schema import CellResult
from fewlabel.report.names import METRIC_NAMES, budget, full_name, learner_name
from fewlabel.stats.settling import NEGLIGIBLE, SETTLE_LABELS, HeadToHead
from fewlabel.stats.verdicts import NoVerdict, Verdict


def points(fraction: float) -> str:
    return f"{100 * fraction:+.1f}".replace("-0.0", "+0.0")


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def sentence(verdict: Verdict, leave_out: Iterable[str], folder: Path) -> str:
    cell, comparison = verdict.cell, verdict.comparison
    ours, theirs = learner_name(cell, leave_out), learner_name(verdict.other, leave_out) + other_budget(verdict)
    if verdict.other.cell_id == cell.twin_id:
        claims = (f"unlabelled data help {ours}", f"unlabelled data hurt {ours}", f"unlabelled data help {ours}")
    else:
        claims = (f"{ours} is better than {theirs}", f"{ours} is worse than {theirs}", f"{ours} and {theirs} differ")
    claim = {"helps": claims[0], "hurts": claims[1], "unclear": f"it is unclear whether {claims[2]}"}[verdict.word]
    head_to_head = head_to_head_sentence(verdict.head_to_head) if verdict.head_to_head else None
    claim = f"by cross-validation alone {claim}" if head_to_head else claim
    text = f"On {cell.dataset} with {budget(cell)} labels, {claim}: {METRIC_NAMES[verdict.metric]} "
    other = "the other" if verdict.other.method == cell.method else verdict.other.method
    if not comparison.margin:
        return text + f"is the same as that of {other} in every fold."
    low, high = verdict.interval
    text += (
        f"{points(comparison.gain)} points against {other} (95% interval {points(low)} to "
        f"{points(high)}, adjusted p {'= ' * (verdict.p_value >= 0.001)}{p_text(verdict.p_value)})."
    )
    if verdict.detectable is None:
        power = "The study is too small to be likely to detect a gain of any size."
    else:
        power = f"The study could have detected a gain of {100 * verdict.detectable:.1f} points."
    ways = [] if head_to_head and head_to_head.startswith("Settled") else _way_to_settle(verdict, folder)
    return " ".join(filter(None, [head_to_head, text, power, *caveats(verdict).values(), *ways]))


def _way_to_settle(verdict: Verdict, folder: Path) -> list[str]:
    cell, share = verdict.cell, verdict.disagreement
    if verdict.word != "unclear" or share is None:
        return []
    bound = (
        f"They disagree on {share:.1%} of the unlabelled cases, so on those their accuracies differ by "
        f"{100 * share:.1f} points at most."
    )
    if share <= NEGLIGIBLE or cell.public or cell.labels is not None:
        return [bound]
    if not cell.fit_command:
        return [
            bound,
            f"To settle it, label up to {SETTLE_LABELS} of those: give both models to fewlabel.suggest as settle.",
        ]
    rivals = shlex.quote(f"settle=[{cell.cell_id[:8]},{verdict.other.cell_id[:8]}]")
    words = [
        word for word in shlex.split(cell.fit_command)[2:] if word.lstrip("+").startswith("dataset") or "=" not in word
    ]
    command = with_folder(f"fewlabel suggest {shlex.join(words)} {rivals}", folder)
    return [bound, f"To settle it, label up to {SETTLE_LABELS} of those: {command}"]


def head_to_head_sentence(head_to_head: HeadToHead) -> str | None:
    if (found := head_to_head.sign_test()) is None:
        return None
    first, second = head_to_head.names
    claim = {"helps": f"Settled: {first} is the more accurate", "hurts": f"Settled: {second} is the more accurate"}
    return (
        f"{claim.get(found.word, 'Not settled')}. Of {found.n_labelled} labelled cases on which they disagreed, "
        f"{first} was right in {found.wins} and {second} in {found.losses}: {points(found.gain)} points of accuracy "
        f"(95% interval {points(found.low)} to {points(found.high)})."
    )


def other_budget(verdict: Verdict) -> str:
    return f" with {budget(verdict.other)} labels" * (verdict.other.labels != verdict.cell.labels)


def caveats(verdict: Verdict) -> dict[str, str]:
    """Return a word and a sentence for each thing that a reader must know about a verdict."""
    found = {}
    if verdict.comparison.pooled:
        found["pooled"] = "A test fold lacked a class, so each repeat's predictions were scored together."
    if verdict.repeats < verdict.cell.repeats:
        found["partial"] = f"Partial: only {verdict.repeats} of {verdict.cell.repeats} repeats are paired."
    return found


def tally(verdicts: Iterable[Verdict]) -> str:
    counts = Counter(verdict.word for verdict in verdicts)
    return (
        f"Of {counts.total()} comparisons with a twin, unlabelled data help in {counts['helps']}, "
        f"hurt in {counts['hurts']}, and the effect is unclear in {counts['unclear']}."
    )


def mixed_devices(results: Iterable[CellResult]) -> Iterator[str]:
    for result in results:
        if len(devices := Counter(record.device for record in result.records if record.device)) > 1:
            shares = " and ".join(f"{n} ran on {device}" for device, n in devices.items())
            yield (
                f"Of the folds of {full_name(result.cell)}, {shares}. To have them alike, delete "
                f"cells/{result.cell.cell_id}, and set trainer.accelerator and trainer.precision."
            )


def with_folder(command: str, folder: Path) -> str:
    return f"{command} {shlex.quote(f'out={folder}')}"


def why_no_verdict(withheld: NoVerdict, folder: Path) -> str:
    fix = f" Add it with: {with_folder(withheld.cell.command, folder)}" if withheld.twin_is_missing else ""
    return f"No verdict for {full_name(withheld.cell)}. {withheld.reason}{fix}"
