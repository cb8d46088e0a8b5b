"""Messages are written for the command. This rewords their settings and options as the arguments of the Python API."""

import csv
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from os import PathLike, fspath

_OF_READERS = (
    "path|labels|label|slides|id|group|bag|name|positive|classes|merge|drop|keep|categorical|numeric|missing|decimal|"
    "sheet|transpose|image_size|site|order|clinical"
)
_KEY = rf"(?:dataset\.(?:{_OF_READERS})|protocol\.[a-z]+|(?:trainer|method|classifier|embedding)\.[a-z_]+(?==))\b"
_OPTION = r"--(?:accept|trust|decimal|sheet|prevalence|sensitivity|labels?|group|site|clinical)"


def _word(start: str) -> str:
    """Return a pattern for a shell word with this start. Unquoted, it leaves out the punctuation of its sentence."""
    return rf"""(?:'{start}=[^']*'(?:"'"'[^']*')*|(?<![\w/.-]){start}(?:=(?:[^\s]*[^\s.,;:)]|[.,]))?)"""


_SETTINGS = re.compile(rf"{_word(_KEY)}(?: (?=\S+=){_word(_KEY)})*")
_OPTIONS = re.compile(rf"{_word(_OPTION)}(?: {_word(_OPTION)})*")
_PHRASES = {
    "with dataset=bags": "by read_bags",
    "dataset=bags": "read_bags",
    "dataset=table": "read_table",
    "`fewlabel fit`": "`fit`",
    "`fewlabel suggest`": "`suggest`, on data that were read with to_label=True",
    "`fewlabel run`": "`run`",
    "give their folder as --config-dir": "put their folder on sys.path",
    "--overwrite": "overwrite=True",
    "--keep-seen": "keep_seen=True",
    "--no-estimate": "estimate=False",
    "`fewlabel evaluate`": "`evaluate`",
    "--config-dir": "config_dir",
    " or to null": " or to None",
}
_CONSTANTS = {"null": None, "true": True, "false": False}


def as_python(message: str) -> str:
    """
    >>> as_python("Set protocol.labels to 40 or less. To keep all, add: protocol.labels=null")
    'Set labels to 40 or less. To keep all, add: labels=None'
    >>> as_python("Add: 'dataset.classes=[a,\\"b c\\"]' trainer.precision=32.")
    "Add: classes=['a', 'b c'], trainer={'precision': 32}."
    >>> as_python("In dataset.csv, add: --accept=dose '--accept=body mass'")
    "In dataset.csv, add: accept=['dose', 'body mass']"
    """
    message = _SETTINGS.sub(lambda found: ", ".join(map(_setting, _words(found[0]))), message)
    message = _OPTIONS.sub(lambda found: _options(_words(found[0])), message)
    for phrase, in_python in _PHRASES.items():
        message = message.replace(phrase, in_python)
    return message


def as_argument(name: str, value: object) -> str:
    return f"{name}={fspath(value) if isinstance(value, PathLike) else value!r}"


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:  # a value that was not written for a shell
        return text.split()


def _setting(word: str) -> str:
    key, is_set, text = word.partition("=")
    group, _, name = key.partition(".")
    if not is_set:
        return name
    if group in ("dataset", "protocol"):
        return as_argument(name, _value(text))
    return (
        as_argument("trainer", {name: _value(text)})
        if group == "trainer"
        else as_argument("settings", {key: _value(text)})
    )


def _options(words: Iterable[str]) -> str:
    values: dict[str, list[str]] = defaultdict(list)
    for name, is_set, text in (word.removeprefix("--").partition("=") for word in words):
        values["trusted" if name == "trust" else name] += [text] * bool(is_set)
    return ", ".join(
        as_argument(name, texts if name in ("accept", "trusted") else texts[0]) if texts else name
        for name, texts in values.items()
    )


def _value(text: str) -> object:
    if text.startswith("[") and text.endswith("]"):
        return [_value(item) for item in next(csv.reader([text[1:-1]]), [])]
    return int(text) if re.fullmatch(r"-?[1-9]\d*|0", text) else _CONSTANTS.get(text, text)
