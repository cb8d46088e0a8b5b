"""A study's folder: one file per cell and one per fold, each written atomically."""

import json
import re
import time
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, replace
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Message, Phrase, for_python
from fewlabel.outcomes.kinds import stored_outcome
from fewlabel.records.current import earlier_rounds, superseded_ids
from fewlabel.records.schema import Cell, CellResult, FoldRecord

FORMAT_VERSION = 2
STALE_SECONDS = 600  # without an epoch, after which a training counts as broken off

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, OSError, RuntimeError)
_RECORD_NAME = re.compile(r"r(\d+)f\d+\.npz")
_ARRAYS = ("ids", "groups", "y_true", "predictions", "sites")
_NAMES_IN_FILES = {"predictions": "probabilities", "part_fingerprints": "meanings"}  # as format 2 has them


class FoldError(Exception):
    """Stands for an error in another process, whose traceback is its text."""


class Store:
    """Reads and writes `<folder>/cells/<cell_id>/`, which holds `cell.json` and `r<repeat>f<fold>.npz`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.first_error: Exception | None = None  # of the folds that this process ran

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.folder,)

    def lock(self, name: str) -> FileLock:
        """Return a lock that is shared with other commands on this folder and ends with its process."""
        return FileLock(self.folder / ".locks" / name)

    def path(self, cell_id: str, repeat: int, fold: int, suffix: str = ".npz") -> Path:
        """Return where a fold's record is, or its file with another ending."""
        return self.folder / "cells" / cell_id / f"r{repeat}f{fold}{suffix}"

    @property
    def logs(self) -> Path:
        """The folder of what Lightning's loggers, profilers and checkpoints write."""
        return self.folder / "logs"

    @staticmethod
    def log_name(cell: Cell) -> str:
        """Return the name of a cell's folder under `logs`."""
        return re.sub(r"[^\w.-]+", "_", f"{cell.dataset[:40]}-{cell.method[:40]}-{cell.cell_id[:8]}").lstrip(".")

    def error_of(self, cell_id: str, repeat: int, fold: int) -> Exception:
        """Return what failed first in this process, or else an error with the traceback of a fold's failure."""
        note = self.path(cell_id, repeat, fold, ".failed")
        details = note.read_text(encoding="utf-8").split("\n", 2)[-1] if note.exists() else ""
        return self.first_error or FoldError(f"In another process:\n{details}")

    def register(self, cell: Cell) -> None:
        """Note that `cell` was asked for now, which makes it current."""
        with replacing(self.folder / "cells" / cell.cell_id / "cell.json") as draft:
            content = {"format": FORMAT_VERSION, "asked": time.time(), "cell": _cell_fields(cell)}
            draft.write_text(json.dumps(content, indent=1), encoding="utf-8")

    def write(self, cell: Cell, record: FoldRecord) -> None:
        """Store a finished fold, with a copy of its cell, and remove any note that it failed."""
        header = {f.name: getattr(record, f.name) for f in fields(record) if f.name != "evidence"}
        header |= {name: header[name].tolist() for name in _ARRAYS if header[name] is not None}
        of_cell = _cell_fields(replace(cell, subgroups={}))
        content = {"format": FORMAT_VERSION, "cell": of_cell, "record": _renamed(header, _NAMES_IN_FILES)}
        arrays: dict[str, Any] = record.evidence
        with replacing(self.path(cell.cell_id, record.repeat, record.fold)) as draft:
            with draft.open("wb") as file:
                np.savez_compressed(file, allow_pickle=False, **arrays)
            with zipfile.ZipFile(draft, "a", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("record.json", json.dumps(content))
        self.path(cell.cell_id, record.repeat, record.fold, ".failed").unlink(missing_ok=True)

    def write_failure(self, cell_id: str, repeat: int, fold: int, cause: str, details: str) -> None:
        """Note why a fold failed. The note is never a reason to skip it.

        Its first line is the cause. The second is the cause in Python's syntax, or empty if that is the same.
        """
        command, python = (" ".join(text.split()) for text in (cause, for_python(cause)))
        note = "\n".join([command, "" if python == command else python, details])
        with replacing(self.path(cell_id, repeat, fold, ".failed")) as draft:
            draft.write_text(note, encoding="utf-8", errors="replace")

    def read(self, cell_id: str, repeat: int, fold: int) -> FoldRecord | str | None:
        """Return a fold's record, or why it failed or cannot be read, or None if it was never run."""
        path = self.path(cell_id, repeat, fold)
        try:
            with path.open("rb") as file, np.load(file) as archive:
                content = json.loads(archive["record.json"])
                _check_format(content, path)
                evidence = {name: archive[name] for name in archive.files if name != "record.json"}
            header = _as_in_memory(content["record"])
            if (content["cell"]["cell_id"], header["repeat"], header["fold"]) != (cell_id, repeat, fold):
                return f"The record {path} is damaged: it belongs to another fold."
            header |= {name: np.array(header[name]) for name in _ARRAYS if header.get(name) is not None}
            return FoldRecord(**header, evidence=evidence)
        except FileNotFoundError:
            note = path.with_suffix(".failed")
            return _cause_in(note) if note.exists() else None
        except (InputError, PermissionError):
            raise
        except _DAMAGE:
            return f"The record {path} is damaged."

    def result(self, cell: Cell, superseded: bool = False) -> CellResult:
        """Read a cell's folds, including those of more repeats than it was last asked for."""
        stored = [int(match[1]) + 1 for name in self._stamps(cell) if (match := _RECORD_NAME.fullmatch(name))]
        cell = replace(cell, repeats=max([cell.repeats, *stored]))
        found = {key: self.read(cell.cell_id, *key) for key in product(range(cell.repeats), range(cell.folds))}
        records = [entry for entry in found.values() if isinstance(entry, FoldRecord)]
        return CellResult(cell, records, {k: cause for k, cause in found.items() if isinstance(cause, str)}, superseded)

    def cells(self) -> list[Cell]:
        """Return every cell, superseded ones too, in the order in which they were last asked for."""
        found = filter(None, map(_read_cell, self.folder.glob("cells/*/")))
        return [cell for _, cell in sorted(found, key=lambda entry: entry[0])]

    def results(self, include_superseded: bool = False) -> list[CellResult]:
        """Read every current cell, and on request the superseded ones."""
        cells = self.cells()
        outdated = superseded_ids(cells)
        marked = [(cell, cell.cell_id in outdated) for cell in cells]
        return [self.result(cell, old) for cell, old in marked if include_superseded or not old]

    def earlier_rounds(self, cell: Cell) -> list[CellResult]:
        """Read the cells that were run on a cell's data when those had fewer labels."""
        return [] if cell.public else [self.result(one, True) for one in earlier_rounds(cell, self.cells())]

    def state(self, results: Iterable[CellResult]) -> str:
        """Return a digest that changes when one of these cells or their folds does."""
        cells = sorted((result.cell for result in results), key=lambda cell: cell.cell_id)
        return digest(
            [(cell.cell_id, cell.repeats, cell.twin_id, cell.subgroups, self._stamps(cell)) for cell in cells]
        )

    def state_of(self, cell: Cell) -> str:
        """Return a digest that changes when one of the cell's folds ends."""
        return digest(self._stamps(cell))

    def trainings(self, cell: Cell) -> dict[str, dict[str, list[float]]]:
        """Return the curves so far of the cell's trainings that are under way."""
        found = {}
        for path in (self.folder / "cells" / cell.cell_id).glob("*.checkpoints/*.curves"):
            with suppress(OSError):  # its fold has just ended
                if time.time() - path.stat().st_mtime < STALE_SECONDS:
                    found[str(path)] = json.loads(path.read_bytes())
        return found

    def _stamps(self, cell: Cell) -> dict[str, int]:
        """Return when each record was written, and 0 for each note of a failure."""
        paths = (self.folder / "cells" / cell.cell_id).glob("r*f*.*")
        return {
            p.name: p.stat().st_mtime_ns if p.suffix == ".npz" else 0 for p in paths if p.suffix in (".npz", ".failed")
        }


def _cause_in(note: Path) -> Message:
    command, _, rest = note.read_text(encoding="utf-8").partition("\n")
    return Message(Phrase(command, rest.partition("\n")[0] or command))


def _read_cell(folder: Path) -> tuple[float, Cell] | None:
    """Read cell.json or, if it is lost or damaged, the copy of it that every record holds."""
    for path in chain([folder / "cell.json"], folder.glob("*.npz")):
        try:
            content = json.loads((zipfile.Path(path, "record.json") if path.suffix == ".npz" else path).read_bytes())
            _check_format(content, path)
            return content.get("asked", path.stat().st_mtime), _cell_of(content)
        except (InputError, PermissionError):
            raise
        except _DAMAGE:
            continue
    return None


def _cell_fields(cell: Cell) -> dict[str, Any]:
    own = {name: value for name, value in vars(cell).items() if name != "outcome"}
    return _renamed(own, _NAMES_IN_FILES) | cell.outcome.stored()


def _cell_of(content: dict[str, Any]) -> Cell:
    """Return the cell of a file of any format. Format 1 called the run's key its slot, and knew no parts."""
    stored = _as_in_memory(content["cell"])
    if content["format"] == 1:
        stored["run_key"], stored["part_fingerprints"] = stored.pop("slot"), {}
    outcome = stored_outcome(stored)
    return Cell(**stored, outcome=outcome)


def _as_in_memory(stored: dict[str, Any]) -> dict[str, Any]:
    return _renamed(stored, {in_file: name for name, in_file in _NAMES_IN_FILES.items()})


def _renamed(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in values.items()}


def _check_format(content: dict[str, Any], path: Path) -> None:
    if content["format"] > FORMAT_VERSION:
        raise InputError(f"{path} has format {content['format']}, from a newer fewlabel. Upgrade fewlabel to read it.")
