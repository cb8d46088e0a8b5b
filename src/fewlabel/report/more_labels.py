"""The rounds of labelling so far and the forecast, in words and as a table."""

from collections.abc import Iterator, Sequence

from fewlabel.report.names import METRIC_NAMES, learner_name, with_interval
from fewlabel.report.overview import Overview
from fewlabel.report.sentences import points
from fewlabel.report.tables import Entry, TextTable
from fewlabel.stats.answer import Answer
from fewlabel.stats.forecast import BAND, Outlook

SAID_FACTOR = 2


def outlook_sentences(outlook: Outlook) -> list[str]:
    (step,) = (step for step in outlook.steps if step.factor == SAID_FACTOR)
    rounds = "; ".join(f"{one.estimate.value:.3f} with {one.best.n_labels}" for one in outlook.rounds)
    source = "its smaller budgets and other datasets" if outlook.has_own_curve else "other datasets"
    within_noise = all(
        one.estimate.low <= outlook.answer.estimate.value <= one.estimate.high for one in outlook.earlier
    )
    caution = " The changes are within their intervals, and may be chance." * within_noise
    return [
        *[f"The rounds so far: {rounds} labels.{caution}"] * bool(outlook.earlier),
        f"With twice the labels, {step.n_labels}, expect {with_interval(step.score, f'{BAND:.0%} band ')}, "
        f"to judge by {source}.",
    ]


def outlook_table(outlooks: Sequence[Outlook], overview: Overview) -> TextTable:
    def rows(outlook: Outlook) -> Iterator[list[str]]:
        def named(stage: str, answer: Answer) -> list[str]:
            method = learner_name(answer.best.cell, answer.best.cell.task)
            return [overview.data(outlook.answer.best.cell), stage, method, METRIC_NAMES[answer.metric]]

        for answer in outlook.rounds:
            stage = "now" if answer is outlook.answer else "earlier"
            yield [*named(stage, answer), str(answer.best.n_labels), with_interval(answer.estimate), ""]
        for factor, n_labels, score, gain in outlook.steps:
            gained = "{} ({} to {})".format(*map(points, gain))
            yield [*named(f"{factor:g} times", outlook.answer), str(n_labels), with_interval(score), gained]

    header = [("", name) for name in ("Data", "Stage", "Method", "Metric", "Labels", "Score", "Gain in points")]
    note = (
        f"Measured scores have 95% intervals, and forecasts {BAND:.0%} bands. A forecast is for labels drawn at "
        "random, and rests mostly on how other datasets gained at such a score."
    )
    entries = [list(map(Entry, row)) for outlook in outlooks for row in rows(outlook)]
    return TextTable("more_labels", "The rounds so far, and the forecast", header, entries, note, n_names=4)
