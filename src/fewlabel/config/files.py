"""The config files: the built-in ones, and those in a user's folder."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from fewlabel.config.hydra_internals import PRIMARY, job_loader
from fewlabel.config.nodes import Node, flatten
from fewlabel.core.conf import CONF, GROUPS
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Option
from fewlabel.core.wording import suggestion

CHOICE_KEYS = (*GROUPS, "prelabel", "tracker", "experiment")  # the settings whose value is the name of a file


class ConfigFiles:
    """Finds and loads configs by name. `primary` is the one that the others hang from."""

    def __init__(self, folder: Path | None = None, primary: str | None = None) -> None:
        self.folder = folder and _made_importable(folder)
        self.primary = _primary_name(primary, self.folder)
        self.loader = job_loader(CONF, self.folder)
        self.defaults = cache(self._defaults)

    def options(self, group: str) -> list[str]:
        """Return the names of a group's configs."""
        return self.loader.options("method" if group == "prelabel" else group)

    def listing(self, group: str) -> str:
        """Return a sentence with the names of a group's configs, to end a message with."""
        return f" Choose from: {', '.join(self.options(group))}." if self.options(group) else ""

    def check_option(self, group: str, name: str) -> None:
        """Refuse a name that none of the group's configs has."""
        if name not in self.options(group):
            raise InputError(
                f"There is no {group} {name!r}.{suggestion(name, self.options(group))}{self.listing(group)}"
            )

    def load(self, names: Mapping[str, str]) -> tuple[DictConfig, dict[str, str]]:
        """Return the settings with these configs chosen, unresolved, and the name that holds in each group."""
        for group, name in names.items():
            self.check_option(group, name)
        with explained():
            config, chosen = self.loader.load(choice_lines(names), self.primary)
        choices = {group: str(chosen[group]) for group in GROUPS}
        return config, choices | {"prelabel": chosen.get("method@prelabel") or ""}

    def sets(self, key: str, experiment: str | None) -> bool:
        """Tell whether the experiment or the user's primary config chooses this group's option, or changes this key."""
        if not experiment and self.primary == PRIMARY:
            return False
        names = {"experiment": experiment} if experiment else {}
        own: Any = OmegaConf.to_container(self.load(names)[0])
        is_changed = dict(flatten(own)).get(key) != dict(flatten(self.defaults())).get(key)
        return is_changed or key in self.loader.overridden_groups(choice_lines(names), self.primary)

    def _defaults(self, group: str = "", name: str = "") -> Node:
        """Return one config, or with no group all the built-in settings, with nothing overridden or resolved."""
        group = "method" if group == "prelabel" else group
        with explained():
            plain: Any = OmegaConf.to_container(self.loader.load(choice_lines({group: name} if group else {}))[0])
        return plain[group] if group else plain


def choice_lines(names: Mapping[str, str]) -> tuple[str, ...]:
    """Name configs as Hydra's loader takes them. A group that the primary config lacks needs a `+`."""
    keys = {group: group for group in (*GROUPS, "tracker")} | {"prelabel": "+method@prelabel"}
    return tuple(f"{keys.get(group, f'+{group}')}={name}" for group, name in names.items())


@contextmanager
def explained() -> Iterator[None]:
    """Turn an error of Hydra, OmegaConf or YAML into a message of one line."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        cause = str(error.__cause__ or error).partition("\nConfig search path")[0]
        advice = " A search needs no storage: the same command resumes it." if "hydra.sweeper.storage" in cause else ""
        raise InputError(f"Cannot compose the settings: {' '.join(cause.split()) or error}{advice}") from error


def _made_importable(folder: Path) -> Path:
    """Put a user's folder on the import path, and refuse configs that Hydra would pass over for the built-in ones."""
    if not folder.is_dir():
        raise InputError(Option("config_dir"), f": there is no folder {folder}.")
    folder = folder.resolve()
    for path in sorted(folder.glob("*/*.yaml")):
        if folder != CONF and (CONF / path.relative_to(folder)).exists():
            raise InputError(f"{path} has the name of a built-in config and would be ignored. Rename it.")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return folder


def _primary_name(name: str | None, folder: Path | None) -> str:
    """Check `--config-name`. A user's own primary config must build on the built-in one."""
    if not name:
        return PRIMARY
    name = name.removesuffix(".yaml")
    path = (folder or CONF) / f"{name}.yaml"
    if name == PRIMARY:
        if path.parent != CONF and path.exists():
            raise InputError(f"{path} has the name of the built-in config and would be ignored. Rename it.")
        return name
    if not (folder and path.is_file()):
        raise InputError(f"--config-name: there is no {name}.yaml. Name its folder with --config-dir.")
    with explained():
        config: Any = OmegaConf.load(path)
        defaults = config.get("defaults") or []
    if not any(isinstance(entry, str) and entry != "_self_" for entry in defaults):
        raise InputError(f"{name}.yaml must build on fewlabel's settings. Begin it with: defaults: [config, _self_]")
    return name
