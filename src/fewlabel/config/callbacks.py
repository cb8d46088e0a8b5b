"""Calling a user's Hydra callbacks. A sweep's jobs run together, so all start before any ends."""

from collections.abc import Sequence
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import InstantiationException
from omegaconf import DictConfig, OmegaConf

from fewlabel.config.compose import Composer, Job
from fewlabel.config.hydra_internals import callbacks_of
from fewlabel.config.hydra_settings import escaped
from fewlabel.core.errors import InputError, TrainingError


class Callbacks:
    def __init__(self, composer: Composer, jobs: Sequence[Job]) -> None:
        self.composer, self.mode = composer, "multirun" if composer.multirun else "run"
        self.whole, self.ended = composer.config_with_hydra(jobs[0]), list[JobReturn]()
        try:
            self.user = callbacks_of(self.whole)
        except InstantiationException as error:
            raise InputError(f"Cannot make a callback of hydra.callbacks: {error}") from error

    def start(self) -> None:
        getattr(self.user, f"on_{self.mode}_start")(config=self.whole, config_name=self.composer.config_name)

    def start_jobs(self, jobs: Sequence[Job]) -> None:
        for number, job in enumerate(jobs if self.user.callbacks else (), len(self.ended)):
            self.user.on_job_start(config=self._config(job, number), task_function=None)

    def end_jobs(self, jobs: Sequence[Job], scores: Sequence[float | None]) -> None:
        """A job returns its headline score, which is None if some fold failed."""
        for job, score in zip(jobs, scores, strict=True) if self.user.callbacks else ():
            config = self._config(job, len(self.ended))
            ended = JobReturn(
                job.overrides, OmegaConf.create(escaped(job.settings)), config, job.settings["out"], "fewlabel"
            )
            ended.status = JobStatus.FAILED if score is None else JobStatus.COMPLETED
            ended.return_value = TrainingError("Some fold failed.") if score is None else score
            self.ended.append(ended)
            self.user.on_job_end(config=config, job_return=ended)

    def end(self) -> None:
        extra: dict[str, Any] = {"job_return": self.ended[0]} if self.mode == "run" and self.ended else {}
        getattr(self.user, f"on_{self.mode}_end")(config=self.whole, config_name=self.composer.config_name, **extra)

    def _config(self, job: Job, number: int) -> DictConfig:
        config = self.composer.config_with_hydra(job)
        config.hydra.job.num = number
        return config
