"""Keeping users' paths and names out of Hydra's grammar, in which `~`, `=`, brackets and accents are errors.

On a command line each such value is swapped for a token before Hydra parses it, and swapped back afterwards.
"""

import json
import re
import shlex
from pathlib import Path
from typing import Any, get_type_hints

from hydra.core.override_parser.types import Quote, QuotedString

from fewlabel.core.messages import as_typed
from fewlabel.readers.options import ROLES, Names, Options

PATH_KEYS = ("dataset.path", "dataset.labels", "dataset.slides", "protocol.splits", "out")
TEXT_KEYS = tuple(f"dataset.{key}" for key in (*ROLES, "name", "positive", "sheet", "decimal"))
LIST_KEYS = ("by", *(f"dataset.{key}" for key, kind in get_type_hints(Options).items() if kind == Names))
POSITIVE = "dataset.positive"  # a text, or for an event also a list
LITERAL_KEYS = (*PATH_KEYS, *TEXT_KEYS, *LIST_KEYS)
# The lists that answer the readers' questions. One that is given twice adds up.
ANSWER_KEYS = tuple(f"dataset.{key}" for key in ("merge", "drop", "keep", "categorical", "numeric", "text", "missing"))

_ITEM = re.compile(r"""\s*("(?:[^"]|"")*"|'[^']*'|\[[^][]*(?:\[[^][]*\][^][]*)*\]|[^,]*?)\s*(?:,|$)""")
_NO_TEXT = re.compile(r"null|true|false|-?(inf|nan|[\d_.]+(e-?\d+)?)", re.IGNORECASE)  # as Hydra reads them
_TOKEN = re.compile(r"__literal_(\d+)__")


class Literals:
    """The texts of one command line, and their tokens. Only in a sweep does a comma separate values."""

    def __init__(self, sweeping: bool) -> None:
        self.sweeping = sweeping
        self.texts: list[str] = []

    def protect_all(self, overrides: list[str]) -> list[str]:
        """Protect a command line. The answers to several questions may repeat a list setting, whose lists then add up.

        >>> literals = Literals(False)
        >>> literals.restore(literals.protect_all(["dataset.drop=[a]", "dataset.drop=[a,b]", "dataset.drop=[c]"]))[-1]
        'dataset.drop=[a,b,c]'
        """
        so_far: dict[str, list[str]] = {}
        protected = []
        for override in overrides:
            prefix, _, value = override.partition("=")
            key, lists = prefix.lstrip("+"), _lists(value)
            if key in ANSWER_KEYS and value != "null" and len(lists) == 1 and lists[0]:
                so_far[key] = list(dict.fromkeys([*so_far.get(key, []), *lists[0]]))
                protected.append(f"{prefix}=[{','.join(map(self._token, so_far[key]))}]")
            else:  # null, an empty list or a sweep starts afresh
                so_far.pop(key, None)
                protected.append(self.protect(override))
        return protected

    def protect(self, override: str) -> str:
        """Return an override with tokens in place of its paths and names."""
        prefix, _, value = override.partition("=")
        key = prefix.lstrip("+")
        if key not in LITERAL_KEYS or value == "null":
            return override
        if key in LIST_KEYS or (key == POSITIVE and value.startswith("[")):
            return f"{prefix}=" + ",".join(f"[{','.join(map(self._token, items))}]" for items in _lists(value))
        values = [_unquoted(value)]
        if key in PATH_KEYS:
            parts = [_from_home(part) for part in values[0].split(",")]
            several = self.sweeping and key != "out" and all(Path(part).exists() for part in parts)
            values = parts if several and not Path(",".join(parts)).exists() else [",".join(parts)]
        elif self.sweeping and key != "dataset.decimal":
            values = _items(value) or values
        return f"{prefix}={','.join(map(self._token, values))}"

    def restore(self, value: Any) -> Any:
        """Put the texts back into a parsed value."""
        if isinstance(value, dict):
            return {key: self.restore(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.restore(item) for item in value]
        return _TOKEN.sub(lambda match: self.texts[int(match[1])], value) if isinstance(value, str) else value

    def _token(self, text: str) -> str:
        self.texts.append(text)
        return f"__literal_{len(self.texts) - 1}__"


def as_literal(key: str, value: Any) -> Any:
    """Return a value from Python as the command line would give it, where paths and names are always text."""
    if value is None or key not in LITERAL_KEYS:
        return value
    if key in LIST_KEYS or (key == POSITIVE and isinstance(value, list)):
        return [str(item) for item in value] if isinstance(value, list) else [str(value)]
    return _from_home(str(value)) if key in PATH_KEYS else str(value)


def as_override(key: str, value: Any) -> str:
    """Write a setting as one word of a command line, before any quoting for the shell.

    >>> as_override("method.sizes", [1, None, "a b", "2", True]), as_override("dataset.path", "a [1].csv")
    ('method.sizes=[1,null,"a b","2",true]', 'dataset.path=a [1].csv')
    """
    if key in LITERAL_KEYS:
        return shlex.split(as_typed(key, value))[0]
    return f"+experiment={value}" if key == "experiment" else f"{key}={_in_hydras_grammar(value)}"


def escaped(value: Any) -> Any:
    """Keep OmegaConf from reading text, such as a user's path, as an interpolation."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(escaped, value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _in_hydras_grammar(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_in_hydras_grammar(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_in_hydras_grammar, value))}]"
    if isinstance(value, str):
        is_plain_word = re.fullmatch(r"[\w./-]+", value, re.ASCII) and not _NO_TEXT.fullmatch(value)
        return value if is_plain_word else QuotedString(value, Quote.double).with_quotes()
    return repr(value) if isinstance(value, float) else json.dumps(value)


def _from_home(path: str) -> str:
    return str(Path(path).expanduser()) if path.startswith("~/") else path


def _lists(text: str) -> list[list[str]]:
    """Split a list, or a sweep over lists. Inside a list, brackets are text.

    >>> _lists("[a,b],[c]"), _lists("[[Not Available],[Unknown],'--]"), _lists("a,b")
    ([['a', 'b'], ['c']], [['[Not Available]', '[Unknown]', "'--"]], [['a', 'b']])
    """
    outer = [item for item in _ITEM.findall(text) if item]
    if all(item.startswith("[") and item.endswith("]") for item in outer):
        return [_items(item[1:-1]) for item in outer] or [[]]
    return [_items(text[1:-1] if text.startswith("[") and text.endswith("]") else text)]


def _items(text: str) -> list[str]:
    return [_unquoted(item) for item in _ITEM.findall(text) if item]


def _unquoted(text: str) -> str:
    """Remove the quotes that a Hydra user may add inside the shell's."""
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].replace('""', '"') if is_quoted else text
