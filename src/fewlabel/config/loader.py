"""Hydra's composition without its own `hydra` node, which costs nine tenths of the time of each job in a sweep."""

import copy
from functools import cache

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.defaults_list import ResultDefault, create_defaults_list
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf


class JobLoader(ConfigLoaderImpl):
    """Reads each file once for the whole sweep."""

    def __init__(self, search_path: ConfigSearchPath) -> None:
        super().__init__(search_path)
        self.files = CachingConfigRepository(self.repository)
        parser = OverridesParser.create(config_loader=self)
        self.parse = cache(lambda line: parser.parse_overrides([line])[0])

    def load_job(self, lines: list[str]) -> tuple[DictConfig, dict[str, str | None]]:
        """Return the settings, and the option chosen in each group."""
        overrides = [self.parse(line) for line in lines]
        experiments = [f"experiment/{o.value()}" for o in overrides if o.key_or_group == "experiment"]
        # An experiment's own defaults list may choose a launcher, which exists only under that node.
        with_hydra = any(found and found.defaults_list for found in map(self.files.load_config, experiments))
        chosen = create_defaults_list(self.files, "config", overrides, with_hydra, skip_missing=False)
        ours = [default for default in chosen.defaults if not str(default.package).startswith("hydra")]
        config = self._compose_config_from_defaults_list(ours, self.files)
        config.pop("hydra", None)
        OmegaConf.set_struct(config, True)
        self._apply_overrides_to_config(chosen.config_overrides, config)
        return config, chosen.overrides.known_choices

    def _load_single_config(self, default: ResultDefault, repo: CachingConfigRepository) -> ConfigResult:  # type: ignore[override]
        return copy.deepcopy(super()._load_single_config(default, repo))  # merging would change the shared nodes
