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
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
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
    return Callbacks(config)


def expand_sweep(overrides: list[Override]) -> list[list[str]]:
    return [list(job) for job in BasicSweeper.split_arguments(overrides, None)[0]]


def failure_of(job: JobReturn) -> str:
    return str(job._return_value)


class JobLoader(ConfigLoaderImpl):
    """Composes without Hydra's own node, and reads each file once for the whole sweep."""

    def __init__(self, built_in: Path, own: Path | None) -> None:
        setbase("1.3")
        setup_globals()
        search_path = create_config_search_path(str(built_in))
        if own:
            search_path.prepend("command-line", f"file://{own}", SearchPathQuery(provider="schema"))
        super().__init__(search_path)
        self.files = CachingConfigRepository(self.repository)
        parser = OverridesParser.create(config_loader=self)
        self.parse = cache(lambda line: parser.parse_overrides([line])[0])

    def load_job(self, lines: list[str], primary: str = PRIMARY) -> tuple[DictConfig, dict[str, str | None]]:
        """Return the settings, and the option chosen in each group."""
        chosen = self._defaults_list(lines, primary)
        ours = [default for default in chosen.defaults if not str(default.package).startswith("hydra")]
        config = self._compose_config_from_defaults_list(ours, self.files)
        config.pop("hydra", None)
        OmegaConf.set_struct(config, True)
        self._apply_overrides_to_config(chosen.config_overrides, config)
        return config, chosen.overrides.known_choices

    def overridden_groups(self, lines: list[str], primary: str) -> set[str]:
        """Return the groups whose option a config or an override chose, even if it chose the usual one."""
        return set(self._defaults_list(lines, primary).overrides.override_choices)

    def _defaults_list(self, lines: list[str], primary: str) -> DefaultsList:
        overrides = [self.parse(line) for line in lines]
        experiments = [f"experiment/{o.value()}" for o in overrides if o.key_or_group == "experiment"]
        # An experiment's own defaults list may choose a launcher, which exists only under that node.
        with_hydra = primary != PRIMARY or any(
            found and found.defaults_list for found in map(self.files.load_config, experiments)
        )
        return create_defaults_list(self.files, primary, overrides, with_hydra, skip_missing=False)

    def load_with_hydra(self, primary: str, lines: list[str]) -> DictConfig:
        JobRuntime().set("name", "fewlabel")
        return self.load_configuration(primary, lines, RunMode.MULTIRUN, from_shell=False)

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
