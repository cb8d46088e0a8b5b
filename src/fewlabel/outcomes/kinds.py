"""The kinds of outcome, by name."""

from typing import Any

from fewlabel.outcomes.attention import ATTENTION_METRICS
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.classes import Classes

OUTCOMES: dict[str, type[Outcome]] = {Classes.kind: Classes}
ALL_METRICS = ATTENTION_METRICS | {
    metric.key: metric
    for outcome in OUTCOMES.values()
    for metric in (*outcome.metrics.values(), *outcome.other_metrics)
}


def stored_outcome(fields: dict[str, Any]) -> Outcome:
    """Take the outcome out of a record's or a model's fields. Where these name no kind, it is classes."""
    return OUTCOMES[fields.pop("outcome", Classes.kind)].from_stored(fields)
