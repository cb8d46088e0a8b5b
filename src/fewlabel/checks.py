"""Checks on settings, with messages that name the fix. Users' own parts import them from here."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from fewlabel.core.errors import InputError


def check_choice(key: str, value: Any, choices: Iterable[Any]) -> None:
    allowed = list(choices)
    if value not in allowed:
        listing = ", ".join("null" if choice is None else str(choice) for choice in allowed)
        raise InputError(f"{key} must be one of {listing}, not {value!r}.")


def check_number(
    key: str, value: Any, low: float = 0, high: float = math.inf, *, whole: bool = False, optional: bool = False
) -> None:
    """Require low <= value <= high."""
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real) or not low <= float(value) <= high:
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{key} must be a {'whole ' if whole else ''}number {span}, not {value!r}.")
