"""Keeping W&B in step with a study's folder. The folder is the truth, so a failure here costs only a warning."""

import os
import shlex
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from fewlabel.core.wording import counted
from fewlabel.records.schema import Cell, CellResult
from fewlabel.records.store import Store
from fewlabel.stats.findings import Findings
from fewlabel.stats.multipliers import Multiplier
from fewlabel.stats.verdicts import Verdicts
from fewlabel.tracking.cell_run import CellRun, state_of
from fewlabel.tracking.connection import RECEIPT, Connection, summary_of
from fewlabel.tracking.study_run import log_study

POLL_SECONDS = 2.0
MAX_OPEN = 16  # runs at a time. Other cells appear when one of those ends, or when they are finished.


class Mirror:
    """Sends a study's cells to W&B, each as a run, and one run for the whole study."""

    def __init__(self, store: Store, project: str | None, entity: str | None, images: bool) -> None:
        self.store, self.images, self.connection = store, images, Connection(store.folder, project, entity)
        self.sent, self.failed = set[str](), False
        self._open: dict[str, CellRun] = {}

    @classmethod
    def from_settings(cls, store: Store, settings: dict[str, Any]) -> "Mirror | None":
        """Return the mirror that the `tracker` settings ask for, or None."""
        if settings["name"] == "none" or os.environ.get("WANDB_MODE") == "disabled":
            return None
        return cls(store, settings["project"], settings["entity"], settings["images"])

    @contextmanager
    def live(self, cells: Sequence[Cell]) -> Iterator[None]:
        """Online, send these cells' folds as they land in the folder, from a thread that no training waits for."""
        with self._trying():
            self.connection.remember()
            cells = cells if cells and not self.failed and self.connection.mode == "online" else []
        stop = threading.Event()
        states = {cell.cell_id: self.store.state_of(cell) for cell in cells}
        watcher = threading.Thread(target=self._watch, args=(list(cells), states, stop), daemon=True)
        with self.connection.environment():
            watcher.start()
            try:
                yield
            finally:
                stop.set()
            watcher.join()

    def finish(
        self, results: Sequence[CellResult], findings: Findings, verdicts: Verdicts, check_all: bool = False
    ) -> None:
        """Send these cells and the run for the whole study, and say where they went.

        With `check_all`, the server is also asked about the runs that were sent, in case they have been deleted.
        """
        multipliers, connection = {one.cell.cell_id: one for one in verdicts.multipliers}, self.connection
        with self.store.lock("wandb"), connection.environment():
            with self._trying():
                connection.remember()
                check_all &= connection.mode == "online"
                for result in tqdm(results, "W&B", unit="run", leave=False, delay=5, disable=None):
                    self._send_cell(result, multipliers.get(result.cell.cell_id), check_all)
                if findings.complete:
                    self._send_study(findings, verdicts, check_all)
            connection.end_all()
        runs = counted(len(self.sent), "run")
        if self.sent and connection.mode == "offline":
            print(f"W&B:      {runs} saved offline. To upload: wandb login && {self._sync_command}")
        elif self.sent:
            print(f"W&B:      {runs} sent to the project {connection.project}.")

    def send_cells(self, results: Sequence[CellResult]) -> None:
        """Send these alone, while their study goes on."""
        with self.store.lock("wandb"), self.connection.environment():
            with self._trying():
                for result in results:
                    self._send_cell(result, None)
            self.connection.end_all()

    def _watch(self, waiting: list[Cell], states: dict[str, str], stop: threading.Event) -> None:
        with self._trying():
            while waiting and not stop.wait(POLL_SECONDS):
                for cell in (cell for cell in list(waiting) if not stop.is_set()):
                    before, states[cell.cell_id] = states[cell.cell_id], self.store.state_of(cell)
                    if self._update(cell, has_new_folds=before != states[cell.cell_id]):
                        waiting.remove(cell)

    def _update(self, cell: Cell, has_new_folds: bool) -> bool:
        """Send what is new of a cell, and tell whether it is finished."""
        trainings = self.store.trainings(cell)
        result = self.store.result(cell) if has_new_folds else None
        if result and result.complete:
            with self.store.lock("wandb"):
                self._send_cell(result, None)
            return True
        if (trainings or result) and cell.cell_id not in self._open and len(self._open) < MAX_OPEN:
            self._open[cell.cell_id] = CellRun(self.connection, cell)
            result = self.store.result(cell)
        if cell_run := self._open.get(cell.cell_id):
            cell_run.follow(trainings)
            if result:
                cell_run.add_folds(result)
        return False

    def _send_cell(self, result: CellResult, multiplier: Multiplier | None, check: bool = False) -> None:
        cell, is_open = result.cell, result.cell.cell_id in self._open
        was_sent = self.connection.has(cell.run_key, state_of(result, multiplier))
        if self.failed or not (is_open or (result.complete and (check or not was_sent))):
            return
        cell_run = self._open.pop(cell.cell_id, None) or CellRun(self.connection, cell)
        is_news = not (was_sent and cell_run.sent)
        cell_run.finish(result, multiplier)
        if is_news:
            self.sent.add(cell.run_key)

    def _send_study(self, findings: Findings, verdicts: Verdicts, check: bool) -> None:
        state = [self.store.state(findings.results), self.images]
        was_sent = self.connection.has("study", state)
        if self.failed or (was_sent and not check):
            return
        run = self.connection.open("study", "study", f"{self.store.folder.resolve().name} (study)", "study", {})
        if is_news := not (was_sent and RECEIPT in summary_of(run)):
            log_study(run, findings, verdicts, self.images)
        self.connection.close("study", run, state)
        if is_news:
            self.sent.add("study")

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failed = True
            later = f"The results are safe; send them later with: {self._sync_command}"
            print(f"W&B failed ({error}). {later}", file=sys.stderr)

    @property
    def _sync_command(self) -> str:
        return f"fewlabel sync {shlex.quote(str(self.store.folder))}"
