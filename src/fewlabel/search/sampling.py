"""`hydra/sweeper=optuna`: drawing the swept settings' values by the scores of the trials so far."""

from collections.abc import Sequence
from typing import Any

import optuna
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from omegaconf import DictConfig, OmegaConf
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.parts.building import build

DIGITS = 4  # of a drawn number, which names a cell


class Sampler:
    """Optuna's study of the swept overrides, with the `hydra.sweeper` settings."""

    def __init__(self, swept: Sequence[Override], sweeper: DictConfig) -> None:
        check_number("hydra.sweeper.n_trials", sweeper.n_trials, 1, whole=True)
        check_number("hydra.sweeper.n_jobs", sweeper.n_jobs, 1, whole=True)
        if not swept:
            raise InputError("There is nothing to search. Give a range, as in: 'method.alpha=interval(10,1000)'")
        self.space = {override.key_or_group: _distribution(override) for override in swept}
        self.n_trials, self.at_once = sweeper.n_trials, sweeper.n_jobs
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = sweeper.sampler and build(OmegaConf.to_container(sweeper.sampler, resolve=True))
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._asked: list[optuna.Trial] = []

    def ask(self) -> list[list[str]]:
        """Return the overrides of the next trials, or none if all have been drawn."""
        n_left = self.n_trials - len(self._study.trials)
        self._asked = [self._study.ask(self.space) for _ in range(min(self.at_once, n_left))]
        return [[f"{key}={_written(value)}" for key, value in trial.params.items()] for trial in self._asked]

    def tell(self, scores: Sequence[float | None]) -> None:
        """Report the scores of the trials that `ask` last gave. None marks a failed one."""
        for trial, score in zip(self._asked, scores, strict=True):
            self._study.tell(trial, score, state=optuna.trial.TrialState.FAIL if score is None else None)


def _distribution(override: Override) -> BaseDistribution:
    if override.key_or_group.partition(".")[0] in ("dataset", "protocol", "experiment"):
        raise InputError(
            f"{override.input_line} would let the search choose its own test. Give one value, and search once for each."
        )
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        whole = isinstance(sweep.start, int) and isinstance(sweep.end, int)
        try:
            kind: Any = IntDistribution if whole else FloatDistribution
            return kind(sweep.start, sweep.end, log="log" in sweep.tags)
        except ValueError as error:
            raise InputError(f"Cannot search {override.input_line}: {error}") from error
    if isinstance(sweep, RangeSweep) and isinstance(sweep.step, int) and len(steps := list(sweep.range())) > 1:
        return IntDistribution(int(min(steps)), int(max(steps)), step=abs(sweep.step))
    return CategoricalDistribution(list(override.sweep_string_iterator()))


def _written(value: object) -> object:
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value
