"""From command-line overrides to the plain settings of each job in a sweep."""

import copy
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fewlabel.config.hydra_internals import PRIMARY, expand_sweep, job_loader
from fewlabel.config.hydra_settings import check_hydra, chosen_folder, escaped
from fewlabel.config.literals import Literals
from fewlabel.config.nodes import NAMED_PARTS, Settings, flatten, merged
from fewlabel.core.conf import CONF, GROUPS
from fewlabel.core.errors import InputError
from fewlabel.core.wording import suggestion

# Their keys are checked later, against what the chosen class accepts, so they never need a `+`.
OPEN_NODES = (*GROUPS, "prelabel", "trainer", "per_method")


@dataclass(frozen=True)
class Job:
    settings: Settings
    choices: dict[str, str]  # the option chosen in each group
    overrides: list[str]  # as a user would type them
    typed: Settings  # those of `settings` that the overrides gave

    @property
    def experiment(self) -> list[str]:
        return [word for word in self.overrides if word.startswith("+experiment=")]


class Composer:
    def __init__(
        self,
        overrides: list[str],
        multirun: bool = False,
        config_dir: Path | None = None,
        in_session: bool = False,
        config_name: str | None = None,
    ) -> None:
        self.in_session = in_session  # called from a notebook or a script, not from the command
        self.config_dir = config_dir and use_config_dir(config_dir)
        self.config_name = primary_config(config_name, self.config_dir)
        self.loader = job_loader(CONF, self.config_dir)
        self.options = self.loader.options
        self.defaults, self._hydra = cache(self._defaults), cache(self._checked_hydra)
        self.multirun = multirun or "hydra.mode=MULTIRUN" in (word.lstrip("+") for word in overrides)
        self.fallbacks: list[str] = []  # overrides that hold only where no config and no other override has chosen
        self.skipped: set[str] = set()  # the keys of `hydra.sweeper.params` that are left out
        self.literals = Literals(self.multirun)
        self.typed = self.literals.protect_all([re.sub(r"^experiment=", "+experiment=", word) for word in overrides])

    def jobs(self, drawn: Sequence[str] = ()) -> list[Job]:
        """Expand the sweep, in which the overrides that a search has `drawn` replace those of their keys."""
        jobs = []
        for experiment, by_key in self._sweeps():
            by_key |= {o.key_or_group: o for o in self._parse(list(drawn))}
            jobs += [self._job([*experiment, *overrides]) for overrides in self._expand(list(by_key.values()))]
        return list(map(self._with_folder, jobs))

    def swept(self) -> list[Override]:
        return [o for _, by_key in self._sweeps() for o in by_key.values() if o.is_sweep_override()]

    def only_in_configs(self) -> set[str]:
        """Return the keys that `hydra.sweeper.params` sets and the command line does not."""
        given = {o.key_or_group for o in self._parse(self.typed)}
        return {key for _, by_key in self._sweeps() for key in by_key} - given

    @property
    def sweeper(self) -> DictConfig:
        return self._hydra(*next(self._sweeps())[0]).hydra.sweeper

    def launcher_name(self, job: Job) -> str:
        return self._hydra(*job.experiment).hydra.runtime.choices["hydra/launcher"]

    def _sweeps(self) -> Iterator[tuple[list[str], dict[str, Override]]]:
        """Yield each experiment with the command line's values, over those in its `hydra.sweeper.params`."""
        given = self._parse(self.typed)
        for experiment in self._expand([o for o in given if o.key_or_group == "experiment"]):
            hydra = self._hydra(*experiment).hydra
            self.multirun |= hydra.mode == RunMode.MULTIRUN
            if swept := None if self.multirun else next((o for o in given if o.is_sweep_override()), None):
                raise InputError(f"{swept.input_line} has several values. Add -m to sweep over them.")
            params = OmegaConf.to_container(hydra.sweeper.params, resolve=True) if hydra.sweeper.params else {}
            planned = self._parse([self.literals.protect(f"{key}={value}") for key, value in flatten(params)])  # type: ignore[arg-type]
            planned = [o for o in planned if o.key_or_group not in self.skipped]
            fallbacks = [o for o in self._parse(self.fallbacks) if not self._configs_choose(o.key_or_group, experiment)]
            by_key = {o.key_or_group: o for o in (*fallbacks, *planned, *given) if not o.is_hydra_override()}
            yield experiment, {key: o for key, o in by_key.items() if key != "experiment"}

    def _configs_choose(self, key: str, experiment: list[str]) -> bool:
        """Say whether the experiment or the user's primary config chooses this group's option, or changes this key."""
        if not experiment and self.config_name == PRIMARY:
            return False
        with _explained():
            own: Any = OmegaConf.to_container(self.loader.load_job(experiment, self.config_name)[0])
            overridden = self.loader.overridden_groups(experiment, self.config_name)
        value, usual = (reduce(dict.get, key.split("."), settings) for settings in (own, self.defaults()))  # type: ignore[arg-type]
        return key in overridden or value != usual

    def _checked_hydra(self, *experiment: str) -> DictConfig:
        config = self.hydra_config(list(experiment))
        if self._may_set_hydra(experiment):
            check_hydra(config.hydra, self._usual_hydra)
        return config

    @cached_property
    def _usual_hydra(self) -> DictConfig:
        return job_loader(CONF, None).load_with_hydra(PRIMARY, []).hydra

    @property
    def _hydra_words(self) -> list[str]:
        return [word for word in self.typed if word.lstrip("+~").startswith(("hydra.", "hydra/"))]

    def _may_set_hydra(self, experiment: Sequence[str]) -> bool:
        return bool(experiment or self._hydra_words or self.config_name != PRIMARY)

    def _with_folder(self, job: Job) -> Job:
        if not self._may_set_hydra(job.experiment):
            return job
        with _explained():
            config = self._hydra(*job.experiment)
            config.hydra.job.override_dirname = escaped(",".join(sorted(job.overrides)))
            config.hydra.runtime.choices.update({group: job.choices[group] for group in GROUPS})
            folder = chosen_folder(config, self._usual_hydra, self.multirun, job.settings)
        if folder is None:
            return job
        if not any(word.lstrip("+").startswith("out=") for word in job.overrides):
            return replace(job, settings=job.settings | {"out": folder})
        if Path(folder) != Path(job.settings["out"]) and any(".dir=" in word for word in self._hydra_words):
            raise InputError(
                "out= and hydra.run.dir or hydra.sweep.dir each name the study's folder. Give one of them."
            )
        return job

    def config_with_hydra(self, job: Job) -> DictConfig:
        """Return a job's settings as Hydra would hand them over."""
        hydra = copy.deepcopy(self._hydra(*job.experiment).hydra)
        hydra.run.dir = hydra.sweep.dir = hydra.runtime.output_dir = escaped(job.settings["out"])
        hydra.mode, hydra.overrides.task = RunMode.MULTIRUN if self.multirun else RunMode.RUN, escaped(job.overrides)
        return OmegaConf.create({"hydra": hydra, **escaped(job.settings)})

    def info(self, topic: str, job: Job) -> str:
        with _explained():
            lines = _lines(list(map(self.literals.protect, job.overrides)))
            return self.literals.restore(self.loader.info(topic, self.config_name, lines + self._hydra_words))

    def job(self, words: list[str]) -> Job:
        """Compose one job, from overrides that hold no sweep."""
        by_key = {o.key_or_group: o for o in self._parse(list(map(self.literals.protect, words)))}
        jobs = self._expand(list(by_key.values()))
        if len(jobs) > 1:
            raise InputError("Give several choices as a list, not with commas.")
        return self._job(jobs[0])

    def hydra_config(self, overrides: list[str]) -> DictConfig:
        """Compose with the command line's `hydra` overrides, which choose and set the launcher."""
        with _explained():
            return self.loader.load_with_hydra(self.config_name, [*overrides, *self._hydra_words])

    def _job(self, overrides: list[str]) -> Job:
        lines = _lines(overrides)
        with _explained():
            config, chosen = self.loader.load_job(lines, self.config_name)
            plain = OmegaConf.to_container(config, resolve=True)
        choices = {group: str(chosen[group]) for group in GROUPS} | {"prelabel": chosen.get("method@prelabel") or ""}
        typed = reduce(
            merged, [_nested(self.loader.parse(line)) for line in lines if line.startswith("++")], Settings()
        )
        settings = self.literals.restore(plain)
        return Job(settings, choices, self.literals.restore(overrides), _values_at(typed, settings))

    def _defaults(self, group: str = "", name: str = "") -> Settings:
        """Return a group's option, or with no group all the settings, with nothing overridden or resolved."""
        group = "method" if group == "prelabel" else group
        choice = [f"{'+' * (group in NAMED_PARTS)}{group}={name}"] if group else []
        with _explained():
            plain: Any = OmegaConf.to_container(self.loader.load_job(choice)[0])
        return plain[group] if group else plain

    def _parse(self, words: list[str]) -> list[Override]:
        parsed = []
        for word in words:
            try:
                parsed.append(self.loader.parse(word))
            except (HydraException, OverrideParseException) as error:
                raise InputError(f"Cannot read {word!r}. Settings are written key=value, with no spaces.") from error
        return parsed

    def _expand(self, overrides: list[Override]) -> list[list[str]]:
        for override in overrides:
            self._check(override)
        return expand_sweep(overrides)

    def _check(self, override: Override) -> None:
        key, line = override.key_or_group, override.input_line
        if override.is_delete():
            raise InputError(f"{line} would remove a setting. Set it to null or to another value instead.")
        if override.is_sweep_override() and not override.is_discrete_sweep():
            raise InputError(f"{line} cannot be enumerated. List the values, or add: hydra/sweeper=optuna")
        values = (
            list(override.sweep_string_iterator()) if override.is_sweep_override() else [override.get_value_string()]
        )
        known = self.options("method" if key == "prelabel" else key) if "." not in key else []
        listing = f" Choose from: {', '.join(known)}." if known else ""
        if not values:
            raise InputError(f"{line} matches nothing, so there is nothing to run.{listing}")
        for value in values if known else ():
            if value not in known and (key, value) not in (("prelabel", "null"), ("prelabel", "none")):
                raise InputError(f"There is no {key} {value!r}.{suggestion(value, known)}{listing}")


def use_config_dir(folder: Path) -> Path:
    """Make a user's folder importable, and refuse configs that Hydra would pass over for the built-in ones."""
    if not folder.is_dir():
        raise InputError(f"--config-dir: there is no folder {folder}.")
    folder = folder.resolve()
    for path in sorted(folder.glob("*/*.yaml")):
        if folder != CONF and (CONF / path.relative_to(folder)).exists():
            raise InputError(f"{path} has the name of a built-in config and would be ignored. Rename it.")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return folder


def primary_config(name: str | None, folder: Path | None) -> str:
    """Return the name of the config that the others hang from. A user's own must build on ours."""
    if (
        name
        and name.removesuffix(".yaml") == PRIMARY
        and folder
        and folder != CONF
        and (folder / "config.yaml").exists()
    ):
        raise InputError(
            f"{folder / 'config.yaml'} has the name of the built-in config and would be ignored. Rename it."
        )
    name = (name or PRIMARY).removesuffix(".yaml")
    if name != PRIMARY:
        if not (folder and (folder / f"{name}.yaml").is_file()):
            raise InputError(f"--config-name: there is no {name}.yaml. Name its folder with --config-dir.")
        with _explained():
            defaults = OmegaConf.load(folder / f"{name}.yaml").get("defaults") or []  # type: ignore[call-overload, union-attr, arg-type]
        if not any(isinstance(entry, str) and entry != "_self_" for entry in defaults):
            raise InputError(
                f"{name}.yaml must build on fewlabel's settings. Begin it with: defaults: [config, _self_]"
            )
    return name


def _nested(override: Override) -> Any:
    return reduce(lambda inner, key: {key: inner}, reversed(override.key_or_group.split(".")), override.value())


def _values_at(places: Any, settings: Any) -> Any:
    """
    >>> _values_at({"a": {"b": "${c}"}}, {"a": {"b": 1, "d": 2}, "c": 1})
    {'a': {'b': 1}}
    """
    if not (isinstance(places, dict) and isinstance(settings, dict)):
        return copy.deepcopy(settings)
    return {key: _values_at(inner, settings[key]) for key, inner in places.items() if key in settings}


def _lines(overrides: list[str]) -> list[str]:
    return [line for line in map(_for_hydra, _making_room(_by_short_names(overrides))) if line]


def _by_short_names(overrides: list[str]) -> list[str]:
    """Hydra cannot set a key inside a part that was replaced by a name, so such a key goes by its short name.

    >>> _by_short_names(["method.aggregator=top", "method.aggregator.k=3"])
    ['method.aggregator=top', 'method.k=3']
    """
    keys = {word.partition("=")[0].lstrip("+") for word in overrides}
    for part in NAMED_PARTS:
        if f"method.{part}" in keys:
            overrides = [re.sub(rf"^\+*method\.{part}\.", "method.", word) for word in overrides]
    return overrides


def _making_room(overrides: list[str]) -> Iterator[str]:
    """Hydra cannot put a list of names to choose from where a part's node is, so the node goes first."""
    for word in overrides:
        key, _, value = word.partition("=")
        if key.rpartition(".")[2] in NAMED_PARTS and value.startswith("["):
            yield f"{key}=null"
        yield word


def _for_hydra(override: str) -> str:
    """Rewrite an override so that Hydra accepts it. Unknown keys are caught afterwards, with better messages."""
    prefix, _, value = override.partition("=")
    key = prefix.lstrip("+")
    if key == "prelabel":
        return "" if value in ("null", "none") else f"+method@prelabel={value}"
    if key == "experiment":
        return override
    return f"{key}={value}" if key in (*GROUPS, "tracker") else f"++{key}={value}"


@contextmanager
def _explained() -> Iterator[None]:
    from yaml import YAMLError

    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        cause = str(error.__cause__ or error).partition("\nConfig search path")[0]
        way = " A search needs no storage: the same command resumes it." * ("hydra.sweeper.storage" in cause)
        raise InputError(f"Cannot compose the settings: {' '.join(cause.split()) or error}{way}") from error
