"""Keeping W&B in step with a study's folder. The folder is the truth, so a failure here costs only a warning."""

import os
import shlex
import shutil
import sys
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from tqdm import tqdm

from fewlabel.core.environment import environment
from fewlabel.core.files import replacing
from fewlabel.core.hashing import digest
from fewlabel.report.names import budget, learner_name
from fewlabel.stats.findings import Findings
from fewlabel.stats.records import CellResult
from fewlabel.stats.verdicts import Verdicts
from fewlabel.study.store import Store
from fewlabel.tracking import content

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


class Mirror:
    def __init__(self, store: Store, project: str | None, entity: str | None, images: bool) -> None:
        self.store, self.entity, self.images = store, entity, images
        self.project = project or os.environ.get("WANDB_PROJECT") or "fewlabel"
        self.folder = store.folder.resolve() / "wandb"
        self.sent, self.failed = 0, False

    @classmethod
    def from_settings(cls, store: Store, settings: dict[str, Any]) -> "Mirror | None":
        if settings["name"] == "none" or os.environ.get("WANDB_MODE") == "disabled":
            return None
        return cls(store, settings["project"], settings["entity"], settings["images"])

    @cached_property
    def mode(self) -> str:
        if os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled"):
            return "offline"
        import wandb

        with self._environment():
            return "online" if wandb.login(prompt=False, verify=False) else "offline"

    def send_cell(self, result: CellResult) -> None:
        """Send a complete cell as one run, unless it was sent as it is now."""
        cell = result.cell
        if result.complete:
            about = {
                "name": f"{cell.dataset} {learner_name(cell)} {budget(cell)}",
                "job_type": "cell",
                "tags": [tag[:64] for tag in (cell.dataset, cell.method, cell.classifier) if tag],
                "config": content.cell_config(cell),
            }
            self._send(cell.run_key, [cell.cell_id, cell.repeats], about, lambda run: content.log_cell(run, result))

    def finish(self, results: Sequence[CellResult], findings: Findings, verdicts: Verdicts) -> None:
        """Send these cells and the run for the whole study, and say where they went."""
        for result in tqdm(results, "W&B", unit="cell", leave=False, delay=5, disable=None):
            self.send_cell(result)
        if findings.complete:
            state = [self.store.state(findings.results), self.images]
            about = {"name": f"{self.folder.parent.name} (study)", "job_type": "study"}
            self._send("study", state, about, lambda run: content.log_study(run, findings, verdicts, self.images))
        if self.sent and self.mode == "offline":
            folder = shlex.quote(str(self.store.folder))
            print(f"W&B:     {self.sent} runs saved offline. To upload: wandb login && fewlabel sync {folder}")
        elif self.sent:
            print(f"W&B:     {self.sent} runs sent to the project {self.project}.")

    def _send(self, name: str, state: object, about: dict[str, Any], log: Callable[[Any], None]) -> None:
        if self.failed:
            return
        try:
            with self.store.lock("wandb"), self._environment():
                self._send_once(name, digest(state, self.project, self.entity), about, log)
        except Exception as error:
            self.failed = True
            again = f"fewlabel sync {shlex.quote(str(self.store.folder))}"
            print(f"W&B failed ({error}). The results are safe; send them later with: {again}", file=sys.stderr)

    def _send_once(self, name: str, state: str, about: dict[str, Any], log: Callable[[Any], None]) -> None:
        stamp = self.folder / "sent" / name
        if stamp.exists() and stamp.read_text("utf-8") in (f"{state} online", f"{state} {self.mode}"):
            return
        import wandb

        # A cell keeps its id, so it stays one run however often it is resumed, extended or recomputed.
        run_id = digest(self._study_id, name)
        for old in self.folder.glob(f"offline-run-*-{run_id}"):  # an offline run cannot be resumed, only replaced
            shutil.rmtree(old)
        settings = wandb.Settings(silent=True, init_timeout=30, **PRIVATE)  # type: ignore[arg-type]
        where = {
            "project": self.project,
            "entity": self.entity,
            "group": self.folder.parent.name,
            "dir": self.folder.parent,
        }
        options: dict[str, Any] = {"mode": self.mode, "resume": "allow" if self.mode == "online" else None}
        with wandb.init(id=run_id, settings=settings, **where, **options, **about) as run:  # type: ignore[arg-type]
            log(run)
        with replacing(stamp) as draft:
            draft.write_text(f"{state} {self.mode}", "utf-8")
        self.sent += 1

    @cached_property
    def _study_id(self) -> str:
        path = self.folder / "study_id"
        if not path.exists():
            with replacing(path) as draft:
                draft.write_text(uuid.uuid4().hex, "utf-8")
        return path.read_text("utf-8")

    def _environment(self) -> AbstractContextManager[None]:
        """Stage tables beside the runs, so that the folder can be synced from another machine."""
        staging = str(self.folder / "staging")
        return environment({"WANDB_DATA_DIR": staging, "WANDB_SILENT": "true", "WANDB_ERROR_REPORTING": "false"})
