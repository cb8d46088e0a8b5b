"""Tab completion, by Hydra's way of asking for it. It reads only conf/, so that it answers at once."""

import argparse
import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from fewlabel.core.conf import CONF, GROUPS, builtin_options

QUERY = "fewlabel -sc query=bash"
SCRIPTS = {
    "install=bash": f"complete -o nospace -o default -C '{QUERY}' fewlabel",
    "uninstall=bash": "complete -r fewlabel",
    "install=zsh": f"autoload -Uz bashcompinit && bashcompinit; complete -o nospace -o default -C '{QUERY}' fewlabel",
    "uninstall=zsh": "compdef -d fewlabel",
    "install=fish": "complete -c fewlabel -a '(COMP_LINE=(commandline -cp) fewlabel -sc query=fish)'",
    "uninstall=fish": "complete -e -c fewlabel",
}


def answer(request: str, commands: dict[str, argparse.ArgumentParser]) -> str:
    """Return the script that installs completion, or the words that complete the shell's line."""
    if request in SCRIPTS:
        return SCRIPTS[request]
    if not request.startswith("query="):
        raise SystemExit('For tab completion in bash, zsh or fish: eval "$(fewlabel -sc install=bash)"')
    line = os.environ.get("COMP_LINE", "")
    *before, last = line[: int(os.environ.get("COMP_POINT", len(line)))].split(" ")
    found = sorted({word for word in _candidates(before[1:], last, commands) if word.startswith(last)})
    # bash takes what follows the last = for the word.
    return "\n".join(found if request == "query=fish" else (word[last.rfind("=") + 1 :] for word in found))


def _candidates(before: list[str], last: str, commands: dict[str, argparse.ArgumentParser]) -> Iterator[str]:
    if not before or before[0] not in commands:
        yield from commands
    elif last.startswith("-"):
        yield from (option for action in commands[before[0]]._actions for option in action.option_strings)
    elif any(action.dest == "overrides" for action in commands[before[0]]._actions):
        key, is_value, values = last.partition("=")
        if not is_value:
            yield from (f"{name}=" for name in _keys(dict(word.partition("=")[::2] for word in before)))
        elif group := {"prelabel": "method", "method.aggregator": "aggregator"}.get(key, key.lstrip("+")):
            earlier = values[: values.rfind(",") + 1]
            yield from (f"{key}={earlier}{name}" for name in _options(group, before))


def _options(group: str, before: list[str]) -> list[str]:
    folders = [Path(folder) for flag, folder in pairwise(before) if flag in ("--config-dir", "-cd")]
    of_hydra = {"hydra/launcher": ["basic", "joblib"], "hydra/sweeper": ["basic"]}.get(group, [])
    return [*builtin_options(group), *of_hydra, *(path.stem for one in folders for path in one.glob(f"{group}/*.yaml"))]


def _keys(chosen: dict[str, str]) -> Iterator[str]:
    import yaml

    yield from (*GROUPS, "tracker", "+experiment", "hydra/launcher", "hydra/sweeper", "method.aggregator")
    files = {f"{group}.": CONF / group / f"{chosen.get(group)}.yaml" for group in GROUPS}
    for prefix, path in (files | {"": CONF / "config.yaml", "tracker.": CONF / "tracker/wandb.yaml"}).items():
        for key, value in yaml.safe_load(path.read_bytes()).items() if path.is_file() else ():
            if isinstance(value, dict):
                yield from (f"{prefix}{key}.{inner}" for inner in value)
            elif key not in ("defaults", "_target_", "role"):
                yield prefix + key
