"""Errors that the command prints as one message, without a traceback."""

import re
import shlex
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from fewlabel.core.python_terms import as_argument, as_python

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class InputError(ValueError):
    """A file or setting cannot be used. The message names the cause and the fix, in the terms of whoever asked."""

    from_python = False

    def __str__(self) -> str:
        return as_python(super().__str__()) if self.from_python else super().__str__()


class TrainingError(RuntimeError):
    """A fit gave nothing that may be scored, such as a non-finite loss."""


class Question(InputError):
    """The data cannot settle something that changes the result. `answers` maps each answer to its dataset settings.

    `others` are the further questions about the same data, which are printed below this one.

    >>> print(Question("Is ND a gap?", {"If it is": {"missing": ["ND", "not done"]}, "If not": {"drop": ["crp"]}}))
    Is ND a gap?
      If it is, add: 'dataset.missing=[ND,"not done"]'
      If not, add: 'dataset.drop=[crp]'
    """

    def __init__(self, cause: str, answers: Mapping[str, Mapping[str, object]], *others: "Question") -> None:
        super().__init__(cause, answers, *others)
        self.cause, self.answers, self.others = cause, answers, others

    def __str__(self) -> str:
        texts = [
            one._text(as_python(one.cause), as_argument, ", ")
            if self.from_python
            else one._text(one.cause, lambda key, value: as_typed(f"dataset.{key}", value))
            for one in (self, *self.others)
        ]
        if not self.others:
            return texts[0]
        joining = " Where two answers name one argument, join their lists." if self.from_python else ""
        return "\n\n".join([f"The data leave {len(texts)} things open. Add one answer to each.{joining}", *texts])

    def with_options(self) -> InputError:
        """Return the same question for a command that takes options, not settings."""
        return InputError(self._text(self.cause, as_option))

    def _text(self, cause: str, write: Callable[[str, Any], str], between: str = " ") -> str:
        lines = [
            f"  {answer}, add: {between.join(write(key, value) for key, value in settings.items())}"
            for answer, settings in self.answers.items()
        ]
        return "\n".join([cause, *lines])


def in_python_terms(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make the errors of a function of the Python API name its arguments, not the command's settings."""

    @wraps(function)
    def speaking_python(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **named)
        except InputError as error:
            error.from_python = True
            raise

    return speaking_python


def as_typed(key: str, value: object) -> str:
    """Write a setting so that it can be pasted into a shell.

    >>> as_typed("dataset.group", "Patient No"), as_typed("dataset.transpose", True)
    ("'dataset.group=Patient No'", 'dataset.transpose=true')
    """
    if isinstance(value, list | tuple):
        items = (_quoted(str(item), r"[^-+.@/<>=%#?*:\w]") for item in value)
        text = f"[{','.join(items)}]"
    else:
        text = str(value).lower() if isinstance(value, bool) else _quoted(str(value), r"""^['"]|.,|,.|^null$""")
    return shlex.quote(f"{key}={text}")


def as_option(name: str, value: str | list[str]) -> str:
    """Write an option of a command so that it can be pasted into a shell. One with a list is given for each value."""
    return " ".join(shlex.quote(f"--{name}={one}") for one in ([value] if isinstance(value, str) else value))


def _quoted(text: str, needs_quotes: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if re.search(needs_quotes, text) else text
