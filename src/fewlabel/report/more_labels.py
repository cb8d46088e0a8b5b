"""The rounds of labelling so far and the forecast, in words and as a table."""

from collections.abc import Iterator, Sequence

from fewlabel.core.messages import Message, Phrase
from fewlabel.report.names import METRIC_NAMES, Fact, learner_name, with_interval
from fewlabel.report.overview import Overview
from fewlabel.report.sentences import points
from fewlabel.report.tables import TextTable
from fewlabel.stats.answer import Answer
from fewlabel.stats.forecast import Forecast, Projection

SAID_FACTOR = 2
MAX_ROUNDS = 4  # that are named in the answer


def forecast_facts(forecast: Forecast) -> list[Fact]:
    """Say what the earlier rounds gave, if there were any, and what twice the labels would give."""
    facts, answer = [], forecast.answer
    if forecast.earlier:
        rounds = ", ".join(
            f"{one.estimate.value:.3f} with {one.best.n_labels}" for one in forecast.rounds[-MAX_ROUNDS:]
        )
        is_chance = all(one.estimate.low <= answer.estimate.value <= one.estimate.high for one in forecast.earlier)
        facts.append(Fact("Rounds so far", f"{rounds} labels{'; the change may be chance' if is_chance else ''}"))
    (step,) = (step for step in forecast.steps if step.factor == SAID_FACTOR)
    text = Message(f"about {step.score.value:.3f} ({_gain(forecast, step)} points), a rough forecast")
    if answer.best.cell.labels is None and not answer.best.cell.public:
        text += Message("; ", Phrase("`fewlabel suggest`", "`suggest`"), " picks cases")
    return [*facts, Fact(f"With {step.n_labels} labels", text)]


def _gain(forecast: Forecast, step: Projection) -> str:
    """Write the gain as the difference of the two scores as they are shown."""
    return points(round(step.score.value, 3) - round(forecast.answer.estimate.value, 3))


def forecast_table(forecasts: Sequence[Forecast], overview: Overview) -> TextTable:
    """Return a row for each round of labelling so far, and for each forecast budget."""

    def rows(forecast: Forecast) -> Iterator[list[str]]:
        def named(stage: str, answer: Answer) -> list[str]:
            method = learner_name(answer.best.cell, answer.best.cell.task)
            return [overview.data(forecast.answer.best.cell), stage, method, METRIC_NAMES[answer.metric]]

        for answer in forecast.rounds:
            stage = "now" if answer is forecast.answer else "earlier"
            yield [*named(stage, answer), str(answer.best.n_labels), with_interval(answer.estimate), ""]
        for step in forecast.steps:
            gained = f"{_gain(forecast, step)} ({points(step.gain.low)} to {points(step.gain.high)})"
            yield [*named("forecast", forecast.answer), str(step.n_labels), f"{step.score.value:.3f}", gained]

    header = ["Data", "Stage", "Method", "Metric", "Labels", "Score (95% CI)", "Gain in points (usual range)"]
    note = (
        "A forecast is today's score plus what other datasets gained from more labels at such a score. It is for "
        "labels drawn at random, and is at least as uncertain as today's score."
    )
    entries = [row for forecast in forecasts for row in rows(forecast)]
    return TextTable.plain("more_labels", "The rounds so far, and the forecast", header, entries, note, n_names=4)
