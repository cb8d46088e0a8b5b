"""Which of a study's cells are current. Cells that are shown together never rest on different data or code."""

from collections.abc import Hashable, Sequence

from fewlabel.records.schema import Cell


def superseded_ids(cells: Sequence[Cell]) -> set[str]:
    """Return the cells whose data or method has changed, and been run again under the same name.

    `cells` are in the order in which they were asked for.
    """
    latest = {name: fingerprint for cell in cells for name, fingerprint in _fingerprints(cell).items()}
    return {cell.cell_id for cell in cells if not _fingerprints(cell).items() <= latest.items()}


def earlier_rounds(cell: Cell, cells: Sequence[Cell]) -> list[Cell]:
    """Return the cells that used all of its data's labels when those were fewer: the last run at each count."""
    if cell.labels is not None:
        return []
    earlier = [
        one
        for one in cells
        if one.labels is None and 0 < (one.n_labels or 0) < (cell.n_labels or 0) and _loop(one) == _loop(cell)
    ]
    last = {one.n_labels: one.pairing for one in earlier}
    return list({(one.pairing, one.run_key): one for one in earlier if one.pairing in last.values()}.values())


def _loop(cell: Cell) -> list[str]:
    """What stays through the rounds, in which a workbook may give way to to_label.csv, and the folds may grow."""
    return [one for one in cell.task if not one.startswith(("dataset.sheet", "dataset.transpose", "protocol.folds"))]


def _fingerprints(cell: Cell) -> dict[Hashable, str]:
    """Return the fingerprints of the cell, its data and its parts, by their names. A part's holds for one dataset."""
    data = cell.dataset, frozenset(setting for setting in cell.variant if setting.startswith("dataset."))
    whole = cell.dataset, cell.method, cell.classifier, frozenset(cell.variant), cell.labels, cell.seed
    parts: dict[Hashable, str] = {(data, name): found for name, found in cell.part_fingerprints.items()}
    return parts | {data: cell.data_fingerprint, whole: cell.cell_id}
