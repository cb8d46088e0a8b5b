"""Which of a study's cells are current. Cells that are shown together never rest on different data or code."""

from collections.abc import Hashable, Sequence

from fewlabel.stats.records import Cell


def superseded_ids(cells: Sequence[Cell]) -> set[str]:
    """Return the cells in which a name means something else than it did when it was last used.

    `cells` are in the order in which they were asked for.
    """
    latest = {name: meaning for cell in cells for name, meaning in _meanings(cell).items()}
    return {cell.cell_id for cell in cells if any(latest[name] != meaning for name, meaning in _meanings(cell).items())}


def _meanings(cell: Cell) -> dict[Hashable, str]:
    """Return what the names of the cell, its data and its parts stand for. A part's name holds for one dataset."""
    data = cell.dataset, frozenset(setting for setting in cell.variant if setting.startswith("dataset."))
    whole = cell.dataset, cell.method, cell.classifier, frozenset(cell.variant), cell.labels, cell.seed
    parts: dict[Hashable, str] = {(data, name): meaning for name, meaning in cell.meanings.items()}
    return parts | {data: cell.data_fingerprint, whole: cell.cell_id}
