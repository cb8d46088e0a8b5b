"""Checks on settings, with messages that name the fix. Users' own parts import them from here."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Phrase, Setting, joined


def check_choice(key: str, value: Any, choices: Iterable[Any]) -> None:
    """Require the setting `key` to be one of `choices`."""
    allowed = list(choices)
    if value not in allowed:
        listing = joined(", ", [Phrase("null", "None") if choice is None else str(choice) for choice in allowed])
        raise InputError(Setting(key), " must be one of ", listing, f", not {value!r}.")


def check_number(
    key: str, value: Any, low: float = 0, high: float = math.inf, *, whole: bool = False, optional: bool = False
) -> None:
    """Require the setting `key` to be a number with low <= value <= high, or None if it is `optional`."""
    if value is None and optional:
        return
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= float(value) <= high):
        kind = "a whole number" if whole else "a number"
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(Setting(key), f" must be {kind} {span}, not {value!r}.")
