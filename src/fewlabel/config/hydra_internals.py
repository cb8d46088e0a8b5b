"""Every use of Hydra's private API. Because of these, Hydra is pinned to 1.3.

- `hydra.compose` reads the files and builds Hydra's own node anew for each job. `JobLoader` composes the 180 jobs of
  `topological_table` in 1.5 s where that takes 12 s (`python scripts/bench_compose.py`). It also needs no global Hydra,
  which a notebook may have set up for itself.
- Hydra expands a sweep, starts a launcher, calls callbacks and answers --info only from inside `hydra.main`, which runs
  the first job before it has checked the last.
"""

import copy
import io
import logging
import pickle
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.defaults_list import DefaultsList, ResultDefault, create_defaults_list
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobRuntime, setup_globals
from hydra.plugins.config_source import ConfigResult
from hydra.types import HydraContext, RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf

PRIMARY = "config"


def callbacks_of(config: DictConfig) -> Any:
    """Return an object that passes each event to all of `hydra.callbacks`."""
    return Callbacks(config)


def expand_sweep(overrides: list[Override]) -> list[list[str]]:
    """Return the overrides of each combination in a sweep."""
    return [list(job) for job in BasicSweeper.split_arguments(overrides, None)[0]]


def failure_of(job: JobReturn) -> str:
    """Return the error of a job that a launcher ran."""
    return str(job._return_value)


def job_loader(built_in: Path, own: Path | None) -> "JobLoader":
    """Return a loader. The calls in a session share that of the built-in configs, until one of those is edited."""
    setbase("1.3")
    setup_globals()
    if own:
        return JobLoader(built_in, own)
    return _shared_loader(built_in, frozenset((path, path.stat().st_mtime_ns) for path in built_in.rglob("*.yaml")))


@lru_cache(maxsize=1)
def _shared_loader(built_in: Path, times_of_files: frozenset[tuple[Path, int]]) -> "JobLoader":
    return JobLoader(built_in, None)


class JobLoader(ConfigLoaderImpl):
    """Composes without Hydra's own node. It reads each file once, and merges each choice of files once.

    Merged configs are kept pickled, since that makes a copy several times as fast as `copy.deepcopy`.
    """

    def __init__(self, built_in: Path, own: Path | None) -> None:
        search_path = create_config_search_path(str(built_in))
        if own:
            search_path.prepend("command-line", f"file://{own}", SearchPathQuery(provider="schema"))
        super().__init__(search_path)
        self.files = CachingConfigRepository(self.repository)
        parser = OverridesParser.create(config_loader=self)
        self.parse = cache(lambda line: parser.parse_overrides([line])[0])
        self.options = cache(self.files.get_group_options)
        self._merged, self._with_hydra = cache(self._merge), cache(self._merge_with_hydra)

    def load(self, choices: tuple[str, ...], primary: str = PRIMARY) -> tuple[DictConfig, dict[str, str | None]]:
        """Return the settings that these choices of configs give, and the option that holds in each group."""
        pickled, chosen = self._merged(choices, primary)
        return pickle.loads(pickled), chosen.overrides.known_choices

    def overridden_groups(self, choices: tuple[str, ...], primary: str) -> set[str]:
        """Return the groups whose option a config or an override chose, even if it chose the usual one."""
        return set(self._merged(choices, primary)[1].overrides.override_choices)

    def load_with_hydra(self, primary: str, lines: list[str]) -> DictConfig:
        """Compose as Hydra itself does, with the `hydra` node."""
        JobRuntime().set("name", "fewlabel")
        config = copy.deepcopy(self._with_hydra(primary, tuple(lines)))  # Hydra's own node cannot be pickled
        config.hydra.runtime.cwd = str(Path.cwd())
        return config

    def _merge(self, choices: tuple[str, ...], primary: str) -> tuple[bytes, DefaultsList]:
        overrides = [self.parse(line) for line in choices]
        experiments = [f"experiment/{o.value()}" for o in overrides if o.key_or_group == "experiment"]
        # An experiment's own defaults list may choose a launcher, which exists only under that node.
        with_hydra = primary != PRIMARY or any(
            found and found.defaults_list for found in map(self.files.load_config, experiments)
        )
        chosen = create_defaults_list(self.files, primary, overrides, with_hydra, skip_missing=False)
        ours = [default for default in chosen.defaults if not str(default.package).startswith("hydra")]
        config = self._compose_config_from_defaults_list(ours, self.files)
        config.pop("hydra", None)
        OmegaConf.set_struct(config, True)
        return pickle.dumps(config), chosen

    def _merge_with_hydra(self, primary: str, lines: tuple[str, ...]) -> DictConfig:
        return self.load_configuration(primary, list(lines), RunMode.MULTIRUN, from_shell=False)

    def info(self, topic: str, primary: str, lines: list[str]) -> str:
        """Return what Hydra's --info prints, which it does by setting up the root logger."""
        root, printed = logging.getLogger(), io.StringIO()
        before = root.level, root.handlers[:]
        try:
            with redirect_stdout(printed):
                loader = ConfigLoaderImpl(self.get_search_path())
                Hydra("fewlabel", loader).show_info(topic, primary, lines, RunMode.MULTIRUN)
        finally:
            root.level, root.handlers = before
        return printed.getvalue()

    def _load_single_config(self, default: ResultDefault, repo: CachingConfigRepository) -> ConfigResult:  # type: ignore[override]
        return copy.deepcopy(super()._load_single_config(default, repo))  # merging would change the shared nodes

    def launch(self, config: DictConfig, function: Callable, overrides: list[list[str]]) -> list[JobReturn]:
        """Call `function` for each list of overrides through the launcher that `config` names, and wait."""
        context = HydraContext(config_loader=ConfigLoaderImpl(self.get_search_path()), callbacks=Callbacks())
        launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=function, config=config)
        return list(launcher.launch(overrides, initial_job_idx=0))
