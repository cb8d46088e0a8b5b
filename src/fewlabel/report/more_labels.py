"""The rounds of labelling so far and the forecast, in words and as a table."""

from collections.abc import Iterator, Sequence

from fewlabel.report.names import METRIC_NAMES, with_interval
from fewlabel.report.overview import Overview
from fewlabel.report.sentences import points
from fewlabel.report.tables import Entry, TextTable
from fewlabel.stats.forecast import BAND, Outlook

SAID_FACTOR = 2


def outlook_sentences(outlook: Outlook) -> list[str]:
    (step,) = (step for step in outlook.steps if step.factor == SAID_FACTOR)
    rounds = "; ".join(f"{one.estimate.value:.3f} with {one.best.n_labels}" for one in outlook.rounds)
    source = "its smaller budgets and other datasets" if outlook.has_own_curve else "other datasets"
    return [
        *[f"The rounds so far: {rounds} labels."] * bool(outlook.earlier),
        f"With twice the labels, {step.n_labels}, expect {with_interval(step.score, f'{BAND:.0%} band ')}, "
        f"to judge by {source}.",
    ]


def outlook_table(outlooks: Sequence[Outlook], overview: Overview) -> TextTable:
    def rows(outlook: Outlook) -> Iterator[list[str]]:
        cell = outlook.answer.best.cell
        for answer in outlook.rounds:
            stage, n_labels = "now" if answer is outlook.answer else "earlier", str(answer.best.n_labels)
            yield [
                overview.data(cell),
                stage,
                n_labels,
                METRIC_NAMES[answer.metric],
                with_interval(answer.estimate),
                "",
            ]
        for factor, n_later, score, gain in outlook.steps:
            names = [overview.data(cell), f"{factor:g} times", str(n_later), METRIC_NAMES[outlook.answer.metric]]
            yield [*names, with_interval(score), "{} ({} to {})".format(*map(points, gain))]

    header = [("", name) for name in ("Data", "Stage", "Labels", "Metric", "Score", "Gain in points")]
    note = (
        f"Measured scores have 95% intervals, and forecasts {BAND:.0%} bands. A forecast is for labels drawn at "
        "random, and rests mostly on how other datasets gained at such a score."
    )
    entries = [list(map(Entry, row)) for outlook in outlooks for row in rows(outlook)]
    return TextTable("more_labels", "The rounds so far, and the forecast", header, entries, note, n_names=4)
