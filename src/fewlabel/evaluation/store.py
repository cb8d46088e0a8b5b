"""A study's folder: one file per cell and one per fold, each written atomically."""

import json
import time
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from fewlabel.errors import InputError
from fewlabel.evaluation.records import Cell, CellResult, FoldRecord
from fewlabel.files import replacing
from fewlabel.hashing import digest

FORMAT_VERSION = 1

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, OSError, RuntimeError)
_ARRAYS = ("ids", "groups", "y_true", "probabilities")


class Store:
    """Reads and writes `<folder>/cells/<cell_id>/`, which holds `cell.json` and `r<repeat>f<fold>.npz`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def lock(self, name: str) -> FileLock:
        """Return a lock that is shared with other commands on this folder and ends with its process."""
        return FileLock(self.folder / ".locks" / name)

    def path(self, cell_id: str, repeat: int, fold: int, suffix: str = ".npz") -> Path:
        return self.folder / "cells" / cell_id / f"r{repeat}f{fold}{suffix}"

    def register(self, cell: Cell) -> None:
        """Make `cell` the current one of its slot, keeping the larger number of repeats."""
        path = self.folder / "cells" / cell.cell_id / "cell.json"
        with self.lock("cells"):
            if known := _read_cell(path):
                cell = replace(cell, repeats=max(cell.repeats, known[1].repeats))
            with replacing(path) as draft:
                content = {"format": FORMAT_VERSION, "asked": time.time(), "cell": asdict(cell)}
                draft.write_text(json.dumps(content, indent=1))

    def write(self, cell: Cell, record: FoldRecord) -> None:
        header = {f.name: getattr(record, f.name) for f in fields(record) if f.name != "evidence"}
        header |= {name: header[name].tolist() for name in _ARRAYS}
        content = {"format": FORMAT_VERSION, "cell": asdict(cell), "record": header}
        arrays: dict[str, Any] = record.evidence
        with replacing(self.path(cell.cell_id, record.repeat, record.fold)) as draft:
            with draft.open("wb") as file:
                np.savez_compressed(file, allow_pickle=False, **arrays)
            with zipfile.ZipFile(draft, "a", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("record.json", json.dumps(content))
        self.path(cell.cell_id, record.repeat, record.fold, ".failed").unlink(missing_ok=True)

    def write_failure(self, cell_id: str, repeat: int, fold: int, cause: str, details: str) -> None:
        """Note why a fold failed. The note is never a reason to skip it."""
        with replacing(self.path(cell_id, repeat, fold, ".failed")) as draft:
            draft.write_text(f"{' '.join(cause.split())}\n\n{details}", encoding="utf-8")

    def read(self, cell_id: str, repeat: int, fold: int) -> FoldRecord | str | None:
        """Return a fold's record, or why it failed or cannot be read, or None if it was never run."""
        path = self.path(cell_id, repeat, fold)
        try:
            with np.load(path) as archive:
                content = json.loads(archive["record.json"])
                _check_format(content, path)
                evidence = {name: archive[name] for name in archive.files if name != "record.json"}
            header = content["record"]
            if (content["cell"]["cell_id"], header["repeat"], header["fold"]) != (cell_id, repeat, fold):
                return f"The record {path} is damaged: it belongs to another fold."
            return FoldRecord(**header | {name: np.array(header[name]) for name in _ARRAYS}, evidence=evidence)
        except FileNotFoundError:
            note = path.with_suffix(".failed")
            return note.read_text(encoding="utf-8").partition("\n")[0] if note.exists() else None
        except (InputError, PermissionError):
            raise
        except _DAMAGE:
            return f"The record {path} is damaged."

    def result(self, cell: Cell, superseded: bool = False) -> CellResult:
        found = {key: self.read(cell.cell_id, *key) for key in np.ndindex(cell.repeats, cell.folds)}
        records = [entry for entry in found.values() if isinstance(entry, FoldRecord)]
        failures = {(key[0], key[1]): entry for key, entry in found.items() if isinstance(entry, str)}
        return CellResult(cell, records, failures, superseded)

    def cells(self) -> list[tuple[Cell, bool]]:
        """Return every cell, in the order in which they were last asked for, and whether it is superseded."""
        found = filter(None, map(_read_cell, self.folder.glob("cells/*/cell.json")))
        cells = [cell for _, cell in sorted(found, key=lambda entry: entry[0])]
        current = {cell.slot: cell.cell_id for cell in cells}
        return [(cell, current[cell.slot] != cell.cell_id) for cell in cells]

    def results(self, include_superseded: bool = False) -> list[CellResult]:
        return [self.result(cell, old) for cell, old in self.cells() if include_superseded or not old]

    def state(self, cells: Iterable[Cell] | None = None) -> str:
        """Return a digest that changes when a fold of these cells (by default the current ones) changes."""
        chosen = [cell for cell, old in self.cells() if not old] if cells is None else cells
        listing = []
        for cell in sorted(chosen, key=lambda cell: cell.cell_id):
            paths = sorted((self.folder / "cells" / cell.cell_id).glob("r*f*.*"))
            stamps = [(path.name, path.stat().st_mtime_ns) for path in paths if path.suffix == ".npz"]
            listing.append([cell.cell_id, cell.repeats, stamps, [p.name for p in paths if p.suffix == ".failed"]])
        return digest(listing)


def _read_cell(path: Path) -> tuple[float, Cell] | None:
    try:
        content = json.loads(path.read_text())
    except (FileNotFoundError, ValueError):
        return None
    _check_format(content, path)
    return content["asked"], Cell(**content["cell"])


def _check_format(content: dict[str, Any], path: Path) -> None:
    if content["format"] > FORMAT_VERSION:
        raise InputError(f"{path} has format {content['format']}, from a newer fewlabel. Upgrade fewlabel to read it.")
