"""The kinds of outcome, by name."""

from typing import Any

from fewlabel.outcomes.attention import ATTENTION_METRICS
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.classes import Classes
from fewlabel.outcomes.numbers import Numbers
from fewlabel.outcomes.survival import Survival

OUTCOMES: dict[str, type[Outcome]] = {one.kind: one for one in (Classes, Numbers, Survival)}
CONTINUOUS = (Numbers.kind, Survival.kind)
ALL_METRICS = ATTENTION_METRICS | {metric.key: metric for one in OUTCOMES.values() for metric in one.all_metrics}


def stored_outcome(fields: dict[str, Any]) -> Outcome:
    """Take the outcome out of a record's or a model's fields. Where these name no kind, it is classes."""
    return OUTCOMES[fields.pop("outcome", Classes.kind)].from_stored(fields)
