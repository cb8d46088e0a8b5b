"""The rounds of labelling so far and the forecast, in words and as a table."""

from collections.abc import Iterator, Sequence

from fewlabel.report.names import METRIC_NAMES, learner_name, with_interval
from fewlabel.report.overview import Overview
from fewlabel.report.sentences import points
from fewlabel.report.tables import TextTable
from fewlabel.stats.answer import Answer
from fewlabel.stats.forecast import BAND, Forecast

SAID_FACTOR = 2


def forecast_sentences(forecast: Forecast) -> list[str]:
    """Say what the earlier rounds gave, if there were any, and what twice the labels would give."""
    sentences = []
    if forecast.earlier:
        rounds = "; ".join(f"{one.estimate.value:.3f} with {one.best.n_labels}" for one in forecast.rounds)
        sentences.append(f"The rounds so far: {rounds} labels.")
        if all(one.estimate.low <= forecast.answer.estimate.value <= one.estimate.high for one in forecast.earlier):
            sentences[0] += " The changes are within their intervals, and may be chance."
    (step,) = (step for step in forecast.steps if step.factor == SAID_FACTOR)
    score = with_interval(step.score, f"{BAND:.0%} band ")
    source = "its smaller budgets and other datasets" if forecast.has_own_curve else "other datasets"
    return [*sentences, f"With twice the labels, {step.n_labels}, expect {score}, to judge by {source}."]


def forecast_table(forecasts: Sequence[Forecast], overview: Overview) -> TextTable:
    """Return a row for each round of labelling so far, and for each forecast budget."""

    def rows(forecast: Forecast) -> Iterator[list[str]]:
        def named(stage: str, answer: Answer) -> list[str]:
            method = learner_name(answer.best.cell, answer.best.cell.task)
            return [overview.data(forecast.answer.best.cell), stage, method, METRIC_NAMES[answer.metric]]

        for answer in forecast.rounds:
            stage = "now" if answer is forecast.answer else "earlier"
            yield [*named(stage, answer), str(answer.best.n_labels), with_interval(answer.estimate), ""]
        for factor, n_labels, score, gain in forecast.steps:
            gained = "{} ({} to {})".format(*map(points, gain))
            yield [*named(f"{factor:g} times", forecast.answer), str(n_labels), with_interval(score), gained]

    header = ["Data", "Stage", "Method", "Metric", "Labels", "Score", "Gain in points"]
    note = (
        f"Measured scores have 95% intervals, and forecasts {BAND:.0%} bands. A forecast is for labels drawn at "
        "random, and rests mostly on how other datasets gained at such a score."
    )
    entries = [row for forecast in forecasts for row in rows(forecast)]
    return TextTable.plain("more_labels", "The rounds so far, and the forecast", header, entries, note, n_names=4)
