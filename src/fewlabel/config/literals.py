"""Keeping users' paths and names out of Hydra's grammar, in which `~`, `=`, brackets and accents are errors.

Each such value is swapped for a token before Hydra sees it, and swapped back in the composed settings.
"""

import re
from pathlib import Path
from typing import Any

PATH_KEYS = ("dataset.path", "dataset.labels", "dataset.slides", "protocol.splits", "out")
TEXT_KEYS = tuple(
    f"dataset.{key}" for key in ("name", "label", "id", "group", "site", "order", "bag", "positive", "sheet", "decimal")
)
ANSWER_KEYS = tuple(f"dataset.{key}" for key in ("merge", "drop", "keep", "categorical", "numeric", "missing"))
LIST_KEYS = (*ANSWER_KEYS, "dataset.classes", "dataset.clinical")

_ITEM = re.compile(r"""\s*("(?:[^"]|"")*"|'[^']*'|\[[^][]*(?:\[[^][]*\][^][]*)*\]|[^,]*?)\s*(?:,|$)""")
_TOKEN = re.compile(r"__literal_(\d+)__")


class Literals:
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
        prefix, _, value = override.partition("=")
        key = prefix.lstrip("+")
        if key not in (*PATH_KEYS, *TEXT_KEYS, *LIST_KEYS) or value == "null":
            return override
        if key in LIST_KEYS:
            return f"{prefix}=" + ",".join(f"[{','.join(map(self._token, items))}]" for items in _lists(value))
        values = [_unquoted(value)]
        if key in PATH_KEYS:
            parts = [str(Path(part).expanduser()) if part.startswith("~/") else part for part in values[0].split(",")]
            several = self.sweeping and key != "out" and all(Path(part).exists() for part in parts)
            values = parts if several and not Path(",".join(parts)).exists() else [",".join(parts)]
        elif self.sweeping and key != "dataset.decimal":
            values = _items(value) or values
        return f"{prefix}={','.join(map(self._token, values))}"

    def restore(self, value: Any) -> Any:
        """Put the texts back into composed settings."""
        if isinstance(value, dict):
            return {key: self.restore(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.restore(item) for item in value]
        return _TOKEN.sub(lambda match: self.texts[int(match[1])], value) if isinstance(value, str) else value

    def _token(self, text: str) -> str:
        self.texts.append(text)
        return f"__literal_{len(self.texts) - 1}__"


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
