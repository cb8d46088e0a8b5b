"""Checks on settings, and the wording of messages that name the fix."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from fewlabel.core.errors import InputError


def suggestion(word: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known word, if one is near."""
    near = difflib.get_close_matches(str(word), list(known), n=1)
    return f" Did you mean {near[0]}?" if near else ""


def some(names: Iterable[object], limit: int = 8) -> str:
    """List names for a message.

    >>> some("abcd", limit=2)
    'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit} more" if len(texts) > limit else "")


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
