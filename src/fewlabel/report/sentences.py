"""Verdicts in plain words."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from fewlabel.core.messages import as_argument
from fewlabel.records.schema import CellResult
from fewlabel.report.names import METRIC_NAMES, budget, full_name, learner_name
from fewlabel.stats.settling import NEGLIGIBLE, SETTLE_LABELS, HeadToHead
from fewlabel.stats.verdicts import NoVerdict, Verdict


def points(fraction: float) -> str:
    """Write a difference of two scores in percentage points, with its sign."""
    return f"{100 * fraction:+.1f}".replace("-0.0", "+0.0")


def p_text(p_value: float) -> str:
    """Write a p-value to three decimals."""
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def sentence(verdict: Verdict, leave_out: Iterable[str], folder: Path) -> str:
    """Put a verdict into words, with its power and how to settle it. The settings to `leave_out` are not named."""
    cell, comparison = verdict.cell, verdict.comparison
    sign_test = head_to_head_sentence(verdict.head_to_head) if verdict.head_to_head else None
    claim = _claim(verdict, leave_out)
    if sign_test:
        claim = f"by cross-validation alone {claim}"
    text = f"On {cell.dataset} with {budget(cell)} labels, {claim}: {METRIC_NAMES[verdict.metric]} "
    other = "the other" if verdict.other.method == cell.method else verdict.other.method
    if not comparison.margin:
        return text + f"is the same as that of {other} in every fold."
    p_value = f"= {p_text(verdict.p_value)}".replace("= <", "<")
    low, high = verdict.interval
    text += (
        f"{points(comparison.gain)} points against {other} (95% interval {points(low)} to "
        f"{points(high)}, adjusted p {p_value})."
    )
    if verdict.detectable is None:
        power = "The study is too small to be likely to detect a gain of any size."
    else:
        power = f"The study could have detected a gain of {100 * verdict.detectable:.1f} points."
    ways = [] if sign_test and sign_test.startswith("Settled") else _way_to_settle(verdict, folder)
    return " ".join(filter(None, [sign_test, text, power, *caveats(verdict).values(), *ways]))


def _claim(verdict: Verdict, leave_out: Iterable[str]) -> str:
    ours = learner_name(verdict.cell, leave_out)
    theirs = learner_name(verdict.other, leave_out) + other_budget(verdict)
    if verdict.other.cell_id == verdict.cell.twin_id:
        helps, hurts = f"unlabelled data help {ours}", f"unlabelled data hurt {ours}"
        question = helps
    else:
        helps, hurts = f"{ours} is better than {theirs}", f"{ours} is worse than {theirs}"
        question = f"{ours} and {theirs} differ"
    return {"helps": helps, "hurts": hurts, "unclear": f"it is unclear whether {question}"}[verdict.word]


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
    rivals = [cell.cell_id[:8], verdict.other.cell_id[:8]]
    if cell.fit_command:
        words = shlex.split(cell.fit_command)[2:]
        of_data = [word for word in words if word.lstrip("+").startswith("dataset") or "=" not in word]
        command = f"fewlabel suggest {shlex.join(of_data)} {shlex.quote('settle=[{},{}]'.format(*rivals))}"
    else:
        command = f"fewlabel.suggest(data, settle={rivals})"
    return [bound, f"To settle it, label up to {SETTLE_LABELS} of those: {with_folder(command, folder)}"]


def head_to_head_sentence(head_to_head: HeadToHead) -> str | None:
    """Say what the labels of two models' disagreements showed, or None if they show nothing yet."""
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
    """Name the other cell's budget if it differs."""
    return "" if verdict.other.labels == verdict.cell.labels else f" with {budget(verdict.other)} labels"


def caveats(verdict: Verdict) -> dict[str, str]:
    """Return a word and a sentence for each thing that a reader must know about a verdict."""
    found = {}
    if verdict.comparison.pooled:
        found["pooled"] = (
            "A test fold had too few cases of some kind, so each repeat's predictions were scored together."
        )
    if verdict.repeats < verdict.cell.repeats:
        found["partial"] = f"Partial: only {verdict.repeats} of {verdict.cell.repeats} repeats are paired."
    return found


def tally(verdicts: Iterable[Verdict]) -> str:
    """Count the verdicts of each kind, in a sentence."""
    counts = Counter(verdict.word for verdict in verdicts)
    return (
        f"Of {counts.total()} comparisons with a twin, unlabelled data help in {counts['helps']}, "
        f"hurt in {counts['hurts']}, and the effect is unclear in {counts['unclear']}."
    )


def mixed_devices(results: Iterable[CellResult]) -> Iterator[str]:
    """Warn of each cell whose folds ran on different devices."""
    for result in results:
        if len(devices := Counter(record.device for record in result.records if record.device)) > 1:
            shares = " and ".join(f"{n} ran on {device}" for device, n in devices.items())
            yield (
                f"Of the folds of {full_name(result.cell)}, {shares}. To have them alike, delete "
                f"cells/{result.cell.cell_id}, and set trainer.accelerator and trainer.precision."
            )


def with_folder(command: str, folder: Path) -> str:
    """Add a study's folder to a command, or to a Python call."""
    if command.startswith("fewlabel."):
        return f"{command.removesuffix(')')}, {as_argument('out', folder)})"
    return f"{command} {shlex.quote(f'out={folder}')}"


def why_no_verdict(withheld: NoVerdict, folder: Path) -> str:
    """Say why a cell has no verdict, and how to add its twin if that is missing."""
    fix = f" Add it with: {with_folder(withheld.cell.command, folder)}" if withheld.twin_is_missing else ""
    return f"No verdict for {full_name(withheld.cell)}. {withheld.reason}{fix}"
