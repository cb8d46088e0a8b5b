"""The kinds of outcome, by name."""

from typing import Any

from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.classes import Classes

OUTCOMES: dict[str, type[Outcome]] = {Classes.kind: Classes}


def stored_outcome(fields: dict[str, Any]) -> Outcome:
    """Take the outcome out of a record's or a model's fields. Where these name no kind, it is classes."""
    return OUTCOMES[fields.pop("outcome", Classes.kind)].from_stored(fields)
