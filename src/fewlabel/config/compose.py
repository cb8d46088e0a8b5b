"""From a command line's overrides to the jobs of its sweep."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from fewlabel.config.files import CHOICE_KEYS, ConfigFiles, choice_lines, explained
from fewlabel.config.hydra_internals import expand_sweep
from fewlabel.config.hydra_settings import HydraSettings
from fewlabel.config.job import Job, make_job, named_configs
from fewlabel.config.literals import Literals, as_override
from fewlabel.config.nodes import flatten
from fewlabel.core.errors import InputError


class Composer:
    """A command line, read in Hydra's grammar.

    `fallbacks` are overrides that hold only where no config and no other override has chosen.
    """

    def __init__(
        self,
        overrides: Sequence[str],
        multirun: bool = False,
        config_dir: Path | None = None,
        config_name: str | None = None,
        fallbacks: Sequence[str] = (),
    ) -> None:
        self.files = ConfigFiles(config_dir, config_name)
        multirun = multirun or "hydra.mode=MULTIRUN" in (word.lstrip("+") for word in overrides)
        self.literals = Literals(multirun)
        words = self.literals.protect_all([re.sub(r"^experiment=", "+experiment=", word) for word in overrides])
        self._typed, self._fallbacks = self._parse(words), self._parse(fallbacks)
        self.hydra = HydraSettings(self.files, [word for word in words if re.match(r"[+~]*hydra[./]", word)])
        named = self._expand([one for one in self._typed if one.key_or_group == "experiment"])
        self._experiments = [self._given(one).get("experiment") for one in named]
        self.multirun = multirun or any(self.hydra.of(one).mode == RunMode.MULTIRUN for one in self._experiments)
        for override in self._typed:
            if override.is_sweep_override() and not self.multirun:
                raise InputError(f"{override.input_line} has several values. Add -m to sweep over them.")

    @property
    def sweeper(self) -> DictConfig:
        """The settings under `hydra.sweeper`."""
        return self.hydra.of(self._experiments[0]).sweeper

    def jobs(self, drawn: Sequence[str] = (), skipped: Collection[str] = ()) -> list[Job]:
        """Expand the sweep. The jobs are yet to be `validated`.

        The overrides that a search has `drawn` replace those of their keys. `skipped` keys are left out.
        """
        jobs = []
        for experiment, overrides in self._sweeps(skipped):
            overrides |= {one.key_or_group: one for one in self._parse(drawn)}
            first = {"experiment": experiment} if experiment else {}
            for words in self._expand(list(overrides.values())):
                jobs.append(self._with_folder(make_job(self.files, first | self._given(words))))
        return jobs

    def swept(self, skipped: Collection[str] = ()) -> list[Override]:
        """Return the overrides that have several values, or a range of them."""
        return [one for _, overrides in self._sweeps(skipped) for one in overrides.values() if one.is_sweep_override()]

    def keys_of_configs(self) -> set[str]:
        """Return the keys that `hydra.sweeper.params` sets and the command line does not."""
        keys = {one.key_or_group for experiment in self._experiments for one in self._params(experiment)}
        return keys - {one.key_or_group for one in self._typed}

    def settings_text(self, job: Job, part: str, package: str | None) -> str:
        """Return a job's settings as YAML. `part` is "job", "hydra" or "all", and `package` narrows it further."""
        config = self.hydra.job_config(job, self.multirun)
        kept = [key for key in map(str, config) if part == "all" or (key == "hydra") == (part == "hydra")]
        shown = OmegaConf.masked_copy(config, kept)
        if package and (shown := OmegaConf.select(shown, package)) is None:
            raise InputError(f"--package {package} is not among the settings.")
        return OmegaConf.to_yaml(shown) if OmegaConf.is_config(shown) else f"{shown}\n"

    def info(self, topic: str, job: Job) -> str:
        """Return what Hydra's `--info` prints about a job."""
        lines = list(choice_lines(named_configs(job.given)))
        for key, value in job.given.items():
            if key not in CHOICE_KEYS:
                if isinstance(value, list):  # Hydra cannot put a list where a part's node is
                    lines.append(f"++{key}=null")
                lines.append(self.literals.protect(f"++{as_override(key, value)}"))
        with explained():
            return self.literals.restore(self.files.loader.info(topic, self.files.primary, lines + self.hydra.words))

    def _sweeps(self, skipped: Collection[str]) -> Iterator[tuple[str | None, dict[str, Override]]]:
        """Yield each experiment with the command line's overrides, over those in its `hydra.sweeper.params`."""
        for experiment in self._experiments:
            fallbacks = [one for one in self._fallbacks if not self.files.sets(one.key_or_group, experiment)]
            params = [one for one in self._params(experiment) if one.key_or_group not in skipped]
            by_key = {one.key_or_group: one for one in fallbacks + params + self._typed if not one.is_hydra_override()}
            by_key.pop("experiment", None)
            yield experiment, by_key

    def _params(self, experiment: str | None) -> list[Override]:
        node = self.hydra.of(experiment).sweeper.params
        params: Any = OmegaConf.to_container(node, resolve=True) if node else {}
        return self._parse([self.literals.protect(f"{key}={value}") for key, value in flatten(params)])

    def _with_folder(self, job: Job) -> Job:
        """Let `hydra.run.dir` or `hydra.sweep.dir` stand for `out`."""
        folder = self.hydra.folder(job, self.multirun)
        if folder is None:
            return job
        if "out" not in job.given:
            return replace(job, settings=job.settings | {"out": folder})
        if Path(folder) != Path(job.settings["out"]) and any(".dir=" in word for word in self.hydra.words):
            raise InputError(
                "out= and hydra.run.dir or hydra.sweep.dir each name the study's folder. Give one of them."
            )
        return job

    def _given(self, words: Sequence[str]) -> dict[str, Any]:
        """Return the values of overrides that hold no sweep, by key."""
        return {one.get_key_element().lstrip("+"): self.literals.restore(one.value()) for one in self._parse(words)}

    def _parse(self, words: Sequence[str]) -> list[Override]:
        parsed = []
        for word in words:
            try:
                parsed.append(self.files.loader.parse(word))
            except (HydraException, OverrideParseException) as error:
                raise InputError(f"Cannot read {word!r}. Settings are written key=value, with no spaces.") from error
        return parsed

    def _expand(self, overrides: list[Override]) -> list[list[str]]:
        for override in overrides:
            key, line = override.key_or_group, override.input_line
            if override.is_delete():
                raise InputError(f"{line} would remove a setting. Set it to null or to another value instead.")
            if override.is_sweep_override() and not override.is_discrete_sweep():
                raise InputError(f"{line} cannot be enumerated. List the values, or add: hydra/sweeper=optuna")
            if override.is_sweep_override() and not list(override.sweep_string_iterator()):
                listing = self.files.listing(key) if key in CHOICE_KEYS else ""
                raise InputError(f"{line} matches nothing, so there is nothing to run.{listing}")
        return expand_sweep(overrides)
