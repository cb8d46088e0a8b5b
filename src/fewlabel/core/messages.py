"""Messages that name settings. A setting stays data, so the command and the Python API each print their own syntax."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any, Self

# In Python these settings are plain arguments: of the readers, and of `run` and `fit`.
ARGUMENT_GROUPS = ("dataset", "protocol")


class Term(ABC):
    """A piece of a message that is written differently for the command and for Python."""

    @abstractmethod
    def for_command(self) -> str:
        """Return it as it is typed in a shell."""

    @abstractmethod
    def for_python(self) -> str:
        """Return it as it is typed in a call."""


@dataclass(frozen=True)
class Setting(Term):
    """The name of a setting, such as `protocol.labels`, which is `labels` in Python."""

    key: str

    def for_command(self) -> str:
        """Return the whole key."""
        return self.key

    def for_python(self) -> str:
        """Return the argument's name, or the key if it is one of `settings`."""
        group, _, name = self.key.partition(".")
        return name if name and group in ARGUMENT_GROUPS else self.key


@dataclass(frozen=True)
class Settings(Term):
    """Settings with their values, which work when they are pasted.

    >>> advice = Settings({"dataset.classes": ["a", "b c"], "protocol.labels": None, "trainer.precision": 32})
    >>> print(advice.for_command())
    'dataset.classes=[a,"b c"]' protocol.labels=null trainer.precision=32
    >>> print(advice.for_python())
    classes=['a', 'b c'], labels=None, trainer={'precision': 32}
    """

    values: Mapping[str, object]

    def for_command(self) -> str:
        """Return the overrides, quoted for a shell."""
        return " ".join(as_typed(key, value) for key, value in self.values.items())

    def for_python(self) -> str:
        """Return the arguments. Those that have no argument of their own go into `trainer` or `settings`."""
        arguments: dict[str, Any] = {}
        for key, value in self.values.items():
            group, _, name = key.partition(".")
            if not name:
                arguments[key] = value
            elif group in ARGUMENT_GROUPS:
                arguments[name] = value
            elif group == "trainer":
                arguments.setdefault("trainer", {})[name] = value
            else:
                arguments.setdefault("settings", {})[key] = value
        return ", ".join(as_argument(name, value) for name, value in arguments.items())


@dataclass(frozen=True)
class Option(Term):
    """An option of a command, by its name as an argument. It has a value to paste, True for a flag, or None.

    >>> Option("accept", ["dose", "body mass"]).for_command(), Option("keep_seen", True).for_command()
    ("--accept=dose '--accept=body mass'", '--keep-seen')
    >>> Option("accept", ["dose"]).for_python(), Option("prevalence").for_python()
    ("accept=['dose']", 'prevalence')
    """

    name: str
    value: object = None

    def for_command(self) -> str:
        """Return the option, once for each value of a list."""
        flag = f"--{self.name.replace('_', '-')}"
        if self.value is None or self.value is True:
            return flag
        values = self.value if isinstance(self.value, list | tuple) else [self.value]
        return shlex.join(f"{flag}={value}" for value in values)

    def for_python(self) -> str:
        """Return the argument."""
        return self.name if self.value is None else as_argument(self.name, self.value)


@dataclass(frozen=True)
class Phrase(Term):
    """Any other words that differ, such as "`fewlabel fit`" and "`fit`"."""

    command: str
    python: str

    def for_command(self) -> str:
        """Return the command's words."""
        return self.command

    def for_python(self) -> str:
        """Return Python's words."""
        return self.python


class Message(str):
    """Text with terms in it. As a string it is the command's wording, and `for_python` gives the other.

    `+` and `joined` keep the terms. An f-string or `str.join` gives plain text, in the command's wording.

    >>> note = "Too few labels. " + Message("To keep all, add: ", Settings({"protocol.labels": None}))
    >>> print(note, for_python(note), sep="\\n")
    Too few labels. To keep all, add: protocol.labels=null
    Too few labels. To keep all, add: labels=None
    """

    parts: tuple[str | Term, ...]

    def __new__(cls, *parts: str | Term) -> Self:
        """Put texts and terms end to end."""
        message = super().__new__(cls, "".join(p.for_command() if isinstance(p, Term) else str(p) for p in parts))
        message.parts = parts
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


def for_python(text: str | Term) -> str:
    """Return a message as the Python API prints it. Plain text stays as it is."""
    if isinstance(text, Message):
        return "".join(map(for_python, text.parts))
    return text.for_python() if isinstance(text, Term) else str(text)


def joined(separator: str | Term, texts: Iterable[str | Term]) -> Message:
    """Join messages, and keep their terms."""
    parts = [part for text in texts for part in (separator, text)]
    return Message(*parts[1:])


def as_typed(key: str, value: object) -> str:
    """Write a setting so that it can be pasted into a shell.

    >>> as_typed("dataset.group", "Patient No"), as_typed("dataset.transpose", True), as_typed("workers", None)
    ("'dataset.group=Patient No'", 'dataset.transpose=true', 'workers=null')
    """
    if isinstance(value, list | tuple):
        items = (_quoted(str(item), r"[^-+.@/<>=%#?*:\w]") for item in value)
        text = f"[{','.join(items)}]"
    elif value is None:
        text = "null"
    elif isinstance(value, bool):
        text = str(value).lower()
    else:
        text = _quoted(str(value), r"""^['"]|.,|,.|^null$""")
    return shlex.quote(f"{key}={text}")


def as_argument(name: str, value: object) -> str:
    """Write an argument so that it can be pasted into a call."""
    return f"{name}={_plain(value)!r}"


def _plain(value: Any) -> object:
    """Return a value whose repr needs no import, as those of paths and of NumPy's scalars do."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, PathLike):
        return fspath(value)
    return value.item() if hasattr(value, "item") else value


def _quoted(text: str, needs_quotes: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if re.search(needs_quotes, text) else text
