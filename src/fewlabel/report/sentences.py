"""Verdicts in plain words."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from fewlabel.core.messages import Message, Phrase, as_argument, joined
from fewlabel.core.wording import counted
from fewlabel.records.schema import CellResult
from fewlabel.report.names import CI, METRIC_NAMES, TWIN, budget, full_name, learner_name
from fewlabel.stats.settling import NEGLIGIBLE, SETTLE_LABELS, HeadToHead
from fewlabel.stats.verdicts import NoVerdict, Verdict


def points(fraction: float) -> str:
    """Write a difference of two scores in percentage points, with its sign."""
    return f"{100 * fraction:+.1f}".replace("-0.0", "+0.0")


def p_text(p_value: float) -> str:
    """Write a p-value to three decimals."""
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def gain_with_interval(verdict: Verdict, lead: str = "", unit: str = "") -> str:
    """Write a verdict's gain in points, with its interval, which starts with `lead`."""
    low, high = verdict.interval
    return f"{points(verdict.comparison.gain)}{unit} ({lead}{points(low)} to {points(high)})"


def sentence(verdict: Verdict, leave_out: Iterable[str], folder: Path) -> Message:
    """Put a verdict into words, with its power and how to settle it. The settings to `leave_out` are not named."""
    cell = verdict.cell
    sign_test = head_to_head_sentence(verdict.head_to_head) if verdict.head_to_head else None
    claim = _claim(verdict, leave_out)
    if sign_test:
        claim = f"by cross-validation alone {claim}"
    text = f"On {cell.dataset} with {budget(cell)} labels, {claim}: {METRIC_NAMES[verdict.metric]} "
    if not verdict.comparison.margin:
        return Message(text + "is the same in every fold.")
    ours, theirs = verdict.scores
    p_value = f"= {p_text(verdict.p_value)}".replace("= <", "<")
    text += f"{ours:.3f} against {theirs:.3f}, or {gain_with_interval(verdict, CI, ' points')}, adjusted p {p_value}."
    if verdict.detectable is None:
        power = "The study is too small to be likely to detect a gain of any size."
    else:
        power = f"The study could have detected a gain of {100 * verdict.detectable:.1f} points."
    return joined(
        " ", filter(None, [sign_test, text, power, *caveats(verdict).values(), *_way_to_settle(verdict, folder)])
    )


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
    share = verdict.disagreement
    if not _is_open(verdict) or share is None:
        return []
    bound = (
        f"They disagree on {share:.1%} of the unlabelled cases, so on those their accuracies differ by "
        f"{100 * share:.1f} points at most."
    )
    if command := settle_command(verdict, folder):
        return [bound, Message(f"To settle it, label up to {SETTLE_LABELS} of those: ", Phrase(command, command))]
    return [bound]


def _is_open(verdict: Verdict) -> bool:
    sign_test = verdict.head_to_head.sign_test() if verdict.head_to_head else None
    return verdict.word == "unclear" and (sign_test is None or sign_test.word == "unclear")


def settle_command(verdict: Verdict, folder: Path) -> str:
    """Return what picks the cases whose labels would settle an unclear verdict, or nothing if none would."""
    cell = verdict.cell
    if not _is_open(verdict) or (verdict.disagreement or 0) <= NEGLIGIBLE or cell.public or cell.labels is not None:
        return ""
    rivals = [cell.cell_id[:8], verdict.other.cell_id[:8]]
    if not cell.fit_command:
        return with_folder(f"fewlabel.suggest(data, settle={rivals})", folder)
    words = shlex.split(cell.fit_command)[2:]
    of_data = [word for word in words if word.lstrip("+").startswith("dataset") or "=" not in word]
    return with_folder(shlex.join(["fewlabel", "suggest", *of_data, "settle=[{},{}]".format(*rivals)]), folder)


def head_to_head_sentence(head_to_head: HeadToHead) -> str | None:
    """Say what the labels of two models' disagreements showed, or None if they show nothing yet."""
    if (found := head_to_head.sign_test()) is None:
        return None
    first, second = (name.replace(TWIN, " without unlabelled data") for name in head_to_head.names)
    claim = {"helps": f"Settled: {first} is the more accurate", "hurts": f"Settled: {second} is the more accurate"}
    return (
        f"{claim.get(found.word, 'Not settled')}. Of {found.n_labelled} labelled cases on which they disagreed, "
        f"{first} was right in {found.wins} and {second} in {found.losses}: {points(found.gain)} points of accuracy "
        f"({CI}{points(found.low)} to {points(found.high)})."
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
    if counts["unclear"] == counts.total():
        return f"Unlabelled data have no clear effect in any of {counts.total()} comparisons."
    return (
        f"Unlabelled data help in {counts['helps']} of {counted(counts.total(), 'comparison')}, and hurt in "
        f"{counts['hurts']}. Their effect is unclear in {counts['unclear']}."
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


def why_no_verdict(withheld: NoVerdict, folder: Path, is_named: bool = True) -> Message:
    """Say why a cell has no verdict, and how to add its twin if that is missing."""
    opening = f"No verdict for {full_name(withheld.cell)}. " if is_named else "No verdict. "
    command = with_folder(withheld.cell.command, folder)
    fix = Message(" Add it with: ", Phrase(command, command)) if withheld.twin_is_missing else ""
    return Message(opening, withheld.reason, fix)
