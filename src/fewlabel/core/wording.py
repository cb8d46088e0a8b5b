"""Pieces of messages."""

import difflib
from collections.abc import Iterable

WARNING = "Warning: "  # starts a method's note that is shown with the answer. Its other notes are details.


def suggestion(word: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known word, if one is near."""
    near = difflib.get_close_matches(str(word), list(known), n=1)
    return f" Did you mean {near[0]}?" if near else ""


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, in the plural if it needs one.

    >>> counted(1, "case"), counted(1200, "case")
    ('1 case', '1,200 cases')
    """
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Iterable[object], limit: int = 8) -> str:
    """List names for a message.

    >>> some("abcd", limit=2)
    'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit} more" if len(texts) > limit else "")


def shortened(name: str, most: int) -> str:
    """Cut the middle out of a name that is too long.

    >>> shortened("a rather long name", 12)
    'a ra... name'
    """
    start = (most - 3) // 2
    return name if len(name) <= most else f"{name[:start]}...{name[start + 3 - most :]}"
