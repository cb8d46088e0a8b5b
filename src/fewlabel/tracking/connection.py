"""Opening and closing W&B runs, so that a deleted run is replaced and a refused upload is noticed."""

import json
import os
import shutil
import uuid
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from fewlabel.core.environment import environment
from fewlabel.core.files import replacing
from fewlabel.core.hashing import digest

# W&B records all of this by default. Only settings and scores may leave the machine.
PRIVATE = {
    "console": "off",
    "host": "fewlabel",
    "program": "fewlabel",
    "program_abspath": "fewlabel",
    "program_relpath": "fewlabel",
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "disable_job_creation": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}
PATIENCE = 30  # seconds for the server to start a run, or to take what is left of one
STUDY_PATIENCE = 10  # times as long for the study's run, each of whose tables is uploaded by itself
MAX_DOUBLINGS = 6  # of that time, one for each earlier upload that did not end
MAX_TRIES = 20  # of ids for one run
CONTENT = "content_id"  # in a run's summary: what it shows
RECEIPT = "upload_id"  # the last thing that is sent, so if the server has it, it has all
SUPERSEDED = "superseded"  # the tag of a run whose cell has been recomputed


class Connection:
    """A study's place in W&B. The project and entity that were last given are remembered in its folder."""

    def __init__(self, study: Path, project: str | None, entity: str | None) -> None:
        self.folder = study.resolve() / "wandb"
        self._started_runs: list[Any] = []
        before = self._read("place.json")
        self.project: str = project or before.get("project") or os.environ.get("WANDB_PROJECT") or "fewlabel"
        self.entity: str | None = entity or before.get("entity") or os.environ.get("WANDB_ENTITY")

    @cached_property
    def mode(self) -> str:
        """Runs are online if the user is logged in and has not turned that off, and else offline."""
        if os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled"):
            return "offline"
        import wandb

        if wandb.run is not None:  # the user's own, while which `login` always says no
            return "offline" if wandb.run.offline or wandb.run.disabled else "online"
        with self.environment():
            return "online" if wandb.login(prompt=False, verify=False) else "offline"

    def environment(self) -> AbstractContextManager[None]:
        """Stage tables beside the runs, so that the folder can be synced from another machine."""
        staging = str(self.folder / "staging")
        return environment({"WANDB_DATA_DIR": staging, "WANDB_SILENT": "true", "WANDB_ERROR_REPORTING": "false"})

    def remember(self) -> None:
        """Keep the project and entity in the study's folder, for later commands."""
        if (place := {"project": self.project, "entity": self.entity}) != self._read("place.json"):
            self._write("place.json", place)

    def has(self, name: str, state: object) -> bool:
        """Tell whether a run was sent as it is now."""
        stamp = self._read(f"sent/{name}.json")
        return stamp.get("state") == self._key(state) and stamp["mode"] in ("online", self.mode)

    def open(self, name: str, content: str, title: str, job_type: str, config: dict[str, Any]) -> Any:
        """Start a run, or go on with it. If it was deleted, or shows other `content`, a new one takes its place."""
        about = {"job_type": job_type} | ({"name": title, "config": config} if self.mode == "offline" else {})
        stamp = self._read(f"sent/{name}.json")
        stamp = stamp if stamp.get("place") == self._key(None) else {"generation": 0, "was_online": False}
        unfinished = stamp.get("unfinished", 0)
        patience = PATIENCE * (STUDY_PATIENCE if job_type == "study" else 1) * 2 ** min(unfinished, MAX_DOUBLINGS)
        for generation in range(stamp["generation"], stamp["generation"] + MAX_TRIES):
            run_id = digest(self._study_id, name, generation) if generation else digest(self._study_id, name)
            existed = stamp["was_online"] and generation == stamp["generation"]
            for old in self.folder.glob(f"offline-run-*-{run_id}"):  # an offline run cannot be resumed, only replaced
                shutil.rmtree(old)
            if (run := self._started(run_id, about, existed, patience)) is None:
                continue
            if not summary_of(run) or run.summary.get(CONTENT) == content:
                run.summary[CONTENT] = content
                run.name = title  # only now: a superseded run keeps its own
                run.config.update(config, allow_val_change=True)
                opened = {"generation": generation, "was_online": existed or self.mode == "online"}
                self._write(f"sent/{name}.json", {"place": self._key(None), "unfinished": unfinished + 1} | opened)
                return run
            run.tags = tuple({*run.tags, SUPERSEDED})
            run.finish()
        raise ConnectionError(f"{MAX_TRIES} ids for a run were refused")

    def close(self, name: str, run: Any, state: object | None) -> None:
        """With a `state`, note the run as sent. The client is silent about a refusal, so the server is asked."""
        run_id, about, receipt = run.id, {"job_type": run.job_type, "name": run.name}, uuid.uuid4().hex
        run.summary[RECEIPT] = receipt
        run.finish()
        if state is None:
            return
        if self.mode == "online":
            with self._started(run_id, about, existed=False, patience=PATIENCE) as again:
                stored = again.summary.get(RECEIPT)
            if stored != receipt:
                raise ConnectionError("the server did not keep what was sent")
        stamp = self._read(f"sent/{name}.json") | {"state": self._key(state), "mode": self.mode, "unfinished": 0}
        self._write(f"sent/{name}.json", stamp)

    def end_all(self) -> None:
        """End, as failed, the runs that an error left open."""
        while self._started_runs:
            with suppress(Exception):
                self._started_runs.pop().finish(exit_code=1)  # which does nothing to a finished one

    def _started(self, run_id: str, about: dict[str, Any], existed: bool, patience: float) -> Any:
        """Return the run, or None if it was deleted. W&B never takes its id again, but the client would keep trying."""
        import wandb

        resume = "must" if existed else "allow"
        limits = {"init_timeout": PATIENCE, "finish_timeout": patience, "finish_timeout_raises": True}
        options: dict[str, Any] = {
            "settings": wandb.Settings(silent=True, **limits, **PRIVATE),  # type: ignore[arg-type]
            "mode": self.mode,
            "resume": resume if self.mode == "online" else None,
            "reinit": "create_new",
        }
        where: dict[str, Any] = {"project": self.project, "entity": self.entity, "group": self.folder.parent.name}
        try:
            run = wandb.init(id=run_id, dir=self.folder.parent, **where, **options, **about)
        except wandb.Error as error:
            is_unknown = existed and isinstance(error, wandb.errors.UsageError) and "resume" in str(error)
            if is_unknown or "created and deleted" in str(error):
                return None
            raise
        self._started_runs.append(run)
        return run

    def _key(self, state: object) -> str:
        return digest(state, self.project, self.entity)

    @cached_property
    def _study_id(self) -> str:
        path = self.folder / "study_id"
        if not path.exists():
            with replacing(path) as draft:
                draft.write_text(uuid.uuid4().hex, "utf-8")
        return path.read_text("utf-8")

    def _read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.exists() else {}

    def _write(self, name: str, content: dict[str, Any]) -> None:
        with replacing(self.folder / name) as draft:
            draft.write_text(json.dumps(content), "utf-8")


def summary_of(run: Any) -> dict[str, Any]:
    """Return a run's summary without W&B's own keys."""
    return {key: value for key, value in dict(run.summary).items() if not key.startswith("_")}
