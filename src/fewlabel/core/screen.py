"""Fitting text to a terminal."""

import textwrap
from collections.abc import Callable, Sequence
from operator import methodcaller

from fewlabel.core.messages import Message, Phrase, Term

WIDTH = 100
_GLUE = "\0"  # stands for a space at which no line may break


def wrapped(text: str, opening: str = "") -> Message:
    """Break long lines, but never inside a setting or command that is to be pasted.

    What follows an `opening` stays to the right of it.
    """

    def broken(wording: Callable[[Term], str]) -> str:
        lines = []
        for line in _glued(text, wording).split("\n"):
            indent = " " * (len(opening) or len(line) - len(line.lstrip()) + 2)
            options = {"break_long_words": False, "break_on_hyphens": False, "subsequent_indent": indent}
            lines.append(textwrap.fill(opening + line, WIDTH, **options))  # type: ignore[arg-type]
        return "\n".join(lines).replace(_GLUE, " ")

    return Message(Phrase(broken(methodcaller("for_command")), broken(methodcaller("for_python"))))


def print_wrapped(*texts: str) -> None:
    """Print each text on lines of its own, at once."""
    for text in texts:
        print(wrapped(text), flush=True)


def height(text: str) -> int:
    """Count the lines that a text takes on the screen."""
    return sum(max(len(line) - 1, 0) // WIDTH + 1 for line in text.split("\n"))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _glued(text: str | Term, wording: Callable[[Term], str]) -> str:
    if isinstance(text, Message):
        return "".join(_glued(part, wording) for part in text.parts)
    return wording(text).replace(" ", _GLUE) if isinstance(text, Term) else str(text)
