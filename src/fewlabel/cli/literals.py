"""Keeping users' paths and names out of Hydra's grammar, in which `~`, `=`, brackets and accents are errors.

Each such value is swapped for a token before Hydra sees it, and swapped back in the composed settings.
"""

import csv
import re
from pathlib import Path
from typing import Any

PATH_KEYS = ("dataset.path", "dataset.labels", "out")
TEXT_KEYS = tuple(f"dataset.{key}" for key in ("name", "label", "id", "group", "bag", "positive", "sheet", "decimal"))
LIST_KEYS = tuple(f"dataset.{key}" for key in ("classes", "drop", "keep", "categorical", "missing"))

_TOKEN = re.compile(r"__literal_(\d+)__")


class Literals:
    def __init__(self, sweeping: bool) -> None:
        self.sweeping = sweeping
        self.texts: list[str] = []

    def protect(self, override: str) -> str:
        prefix, _, value = override.partition("=")
        key = prefix.lstrip("+")
        if key not in (*PATH_KEYS, *TEXT_KEYS, *LIST_KEYS) or value == "null":
            return override
        if key in LIST_KEYS:
            lists = value[1:-1].split("],[") if value.startswith("[") and value.endswith("]") else [value]
            return f"{prefix}=" + ",".join(f"[{','.join(map(self._token, _items(items)))}]" for items in lists)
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


def _items(text: str) -> list[str]:
    quote = "'" if re.search(r"(^|,)\s*'", text) else '"'
    return [item.strip() for item in next(csv.reader([text], quotechar=quote, skipinitialspace=True), [])]


def _unquoted(text: str) -> str:
    """Remove the quotes that a Hydra user may add inside the shell's."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
