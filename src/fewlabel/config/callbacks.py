"""Calling a user's Hydra callbacks. A sweep's jobs run together, so all start before any ends."""

from collections.abc import Sequence

from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import InstantiationException
from omegaconf import DictConfig, OmegaConf

from fewlabel.config.compose import Composer
from fewlabel.config.hydra_internals import callbacks_of
from fewlabel.config.job import Job
from fewlabel.config.literals import escaped
from fewlabel.core.errors import InputError, TrainingError


class Callbacks:
    """Tells `hydra.callbacks` what one command does."""

    def __init__(self, composer: Composer, jobs: Sequence[Job]) -> None:
        self._composer = composer
        self._mode = "multirun" if composer.multirun else "run"
        config = composer.hydra.job_config(jobs[0], composer.multirun)
        self._arguments = {"config": config, "config_name": composer.files.primary}
        self._ended: list[JobReturn] = []
        try:
            self._user = callbacks_of(config)
        except InstantiationException as error:
            raise InputError(f"Cannot make a callback of hydra.callbacks: {error}") from error

    def start(self) -> None:
        """Call `on_run_start` or `on_multirun_start`."""
        getattr(self._user, f"on_{self._mode}_start")(**self._arguments)

    def start_jobs(self, jobs: Sequence[Job]) -> None:
        """Call `on_job_start` for each job."""
        if self._user.callbacks:
            for number, job in enumerate(jobs, len(self._ended)):
                self._user.on_job_start(config=self._config(job, number), task_function=None)

    def end_jobs(self, jobs: Sequence[Job], scores: Sequence[float | None]) -> None:
        """Call `on_job_end` for each job with its headline score, which is None if some fold failed."""
        if not self._user.callbacks:
            return
        for job, score in zip(jobs, scores, strict=True):
            config = self._config(job, len(self._ended))
            settings = OmegaConf.create(escaped(job.settings))
            ended = JobReturn(job.overrides, settings, config, job.settings["out"], "fewlabel")
            ended.status = JobStatus.FAILED if score is None else JobStatus.COMPLETED
            ended.return_value = TrainingError("Some fold failed.") if score is None else score
            self._ended.append(ended)
            self._user.on_job_end(config=config, job_return=ended)

    def end(self) -> None:
        """Call `on_run_end` or `on_multirun_end`."""
        extra = {"job_return": self._ended[0]} if self._mode == "run" and self._ended else {}
        getattr(self._user, f"on_{self._mode}_end")(**self._arguments, **extra)

    def _config(self, job: Job, number: int) -> DictConfig:
        config = self._composer.hydra.job_config(job, self._composer.multirun)
        config.hydra.job.num = number
        return config
